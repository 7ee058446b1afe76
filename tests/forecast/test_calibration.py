from types import SimpleNamespace

import pytest

from sparseshield.engine.calibration import Calibration
from sparseshield.ledger.database import scratch_ledger
from sparseshield.ledger.estimates import Estimates


def test_the_factor_is_summed_anew_only_when_a_plan_falls_due(monkeypatch):
    estimates = Estimates(scratch_ledger())
    estimates.add(1, 10, 90.0)
    sums = []
    totals = estimates.totals
    monkeypatch.setattr(estimates, "totals", lambda: sums.append(None) or totals())
    monkeypatch.setattr(Calibration, "_prevented", lambda *_: 30)
    calibration = Calibration(None, SimpleNamespace(estimates=estimates, get=lambda _: "a case"))

    assert [calibration.factor(now) for now in (8, 9, 10, 11)] == pytest.approx([1, 1, 0.5, 0.5])
    assert len(sums) == 2
