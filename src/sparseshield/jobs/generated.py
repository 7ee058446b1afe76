"""What a job says beside a saving that it found on a generated stream."""

GENERATED_CAVEAT = (
    "This stream is generated, and savings on a real platform are much smaller. "
    'To measure yours, run "sparseshield backtest" on your own history.'
)
