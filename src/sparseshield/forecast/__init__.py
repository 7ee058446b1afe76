"""The forecast of who will pass a post on, and when. It is learnt from the community's own past.

`past` is the view of the events. `candidates` walks it for likely users, `features` describes them, and `model` turns
that into rates. `examples` and `learning` fit the model, and `forecaster` ties these together for the engine.
`small_network` ranks the candidates as shields, and `schedule` says when a post is looked at again.
"""
