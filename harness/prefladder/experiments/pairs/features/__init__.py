"""Which features of an item drive preference. Built on pairs."""
