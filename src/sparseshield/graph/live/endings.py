"""A binary heap of the events in the graph, from which they leave the window in order of their dates."""

from sparseshield.graph.live.state import Memory
from sparseshield.jit import helper, inline


@inline
def push_ending(memory: Memory, time: int, event: int) -> None:
    heap = memory.endings
    state = memory.state[0]
    place = state.endings
    state.endings += 1
    while place and heap[(place - 1) // 2].time > time:
        parent = (place - 1) // 2
        heap[place] = heap[parent]
        place = parent
    heap[place].time = time
    heap[place].event = event


@helper
def pop_ending(memory: Memory) -> int:
    """Remove the event with the earliest date, and return its number."""
    heap = memory.endings
    state = memory.state[0]
    earliest = heap[0].event
    state.endings -= 1
    last = heap[state.endings]
    place = 0
    while 2 * place + 1 < state.endings:
        child = 2 * place + 1
        if child + 1 < state.endings and heap[child + 1].time < heap[child].time:
            child += 1
        if heap[child].time >= last.time:
            break
        heap[place] = heap[child]
        place = child
    heap[place] = last
    return earliest
