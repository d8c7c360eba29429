"""The coordinator's SQL store. It imports neither torch nor Flower.

store = open_store(folder)
for run in store.runs():
    print(run.id, run.state, store.report(run.id))
"""

from voicefed_server.store.database import StoreError
from voicefed_server.store.opening import create_store, open_store
from voicefed_server.store.reading import Store
from voicefed_server.store.summaries import Event, RoundSummary, RunState, RunSummary, SiteSummary

__all__ = [
    "Event",
    "RoundSummary",
    "RunState",
    "RunSummary",
    "SiteSummary",
    "Store",
    "StoreError",
    "create_store",
    "open_store",
]
