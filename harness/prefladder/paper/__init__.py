"""Tools that only the paper needs: the corpus, comparisons across models, and its fit on any table."""
