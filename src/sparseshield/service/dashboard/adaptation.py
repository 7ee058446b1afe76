"""Adapting the default detector to the moderators' verdicts."""

from sparseshield.detect.adapting import Adaptation, adapt_detector
from sparseshield.engine.case import Verdict
from sparseshield.errors import InputError
from sparseshield.ledger.views import judged_texts
from sparseshield.service.core import Service

FOLDER = "adapted-detector"  # in the state folder
_MAX_VERDICTS = 5000  # more than adapting can read in its minute


def adapt_to_verdicts(service: Service, precision: float) -> Adaptation:
    """Adapt the default detector to the latest verdicts, and save it in the state folder if it does better."""
    cases = judged_texts(service.database.reader, _MAX_VERDICTS)
    if not cases:
        raise InputError("there are no verdicts yet; confirm or reverse some posts first")
    labels = [case.verdict == Verdict.CONFIRMED for case in cases]
    out = service.folder.absolute() / FOLDER
    return adapt_detector([case.text for case in cases], labels, out, precision=precision, sample="reviewed", threads=1)
