"""The ClientApp of the stock study. Flower starts it afresh for every message."""

from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np
from benchmarks.speed.peers.flower_grid import vector_of
from flwr.app import ArrayRecord, ConfigRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp

from voicefed.disclosure.rules import Disclosure
from voicefed.features.extractor import Extractor, Features
from voicefed.federation.requests import OwnFigures, decode_request
from voicefed.manifest.reading import read_manifest
from voicefed.site.site import Site
from voicefed.study import ResolvedStudy
from voicefed.units import Samples

client = ClientApp()


@client.train()
def answer(message: Message, context: Context) -> Message:
    told, extracted = message.content.config_records["request"], 0

    def stock(extractor: Extractor, clips: Sequence[Samples]) -> list[Features]:
        nonlocal extracted
        if not clips:
            return []
        # Imported here, so that the rounds that find their features on disk do not pay for it.
        from benchmarks.speed.peers.stock_features import extract

        extracted += len(clips)
        return extract(clips, extractor.settings)

    request = decode_request(str(told["settings"]), vector_of(message.content).tobytes())
    manifest = read_manifest(Path(str(context.node_config["manifest"])))
    study = ResolvedStudy.model_validate_json(str(told["study"]))
    site, reply = Site(manifest, study, disclosure=Disclosure()), RecordDict()
    with patch.object(Extractor, "__call__", stock):
        if isinstance(request, OwnFigures):
            reply["figures"] = ConfigRecord({"json": site.each(request).model_dump_json()})
        else:
            reply["vector"] = ArrayRecord([np.asarray(site.sum(request), request.dtype)])
    reply["work"] = MetricRecord({"extracted": extracted})
    return Message(reply, reply_to=message)
