import json
import os
import subprocess
import sys

import numpy as np
import pytest

from mkl_race import needs_mkl
from tiny import plain_logprobs

TOKENS = list(range(500, 700))
LABELS = [49, 50, 330, 389]

# A process picks its kernels once, so this needs a new one.
# It must not import `tiny`, even through a helper: that picks them, and the test could no longer fail.
SCORE_AFTER_LOSING = f"""
import sys
from pathlib import Path
import numpy as np
from mkl_race import lose_the_race
from prefladder.models.backends.base import Label, LocalModel, Prompt, ScoreRequest, Workload
from prefladder.models.backends.transformers.backend import TransformersBackend

folder = Path(sys.argv[1])
backend = TransformersBackend(LocalModel(folder, folder, "float32"), Workload(4096, 0, 0))
lose_the_race()
labels = tuple(Label((), (token,)) for token in {LABELS})
((_, score),) = backend.score([ScoreRequest(Prompt("", np.array({TOKENS}, np.int32)), labels)])
print(list(score.logprobs))
"""


@needs_mkl
@pytest.mark.slow
def test_the_first_scores_of_a_process_are_exact(tiny_base):
    ran = subprocess.run(
        [sys.executable, "-c", SCORE_AFTER_LOSING, tiny_base],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdout=subprocess.PIPE,
        check=True,
    )
    expected = plain_logprobs(tiny_base, [TOKENS])[0, LABELS]
    np.testing.assert_allclose(json.loads(ran.stdout), expected, atol=5e-5, rtol=0)
