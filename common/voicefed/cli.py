"""The `voicefed` command."""

from voicefed.commands import analyze, check, demo, importing, modelling, predict, simulate
from voicefed.terminal import new_app, run_app

app = new_app("Train and use voice-disorder screening models. Not a diagnostic device.")
app.command()(demo.demo)
app.command()(simulate.simulate)
app.command()(modelling.train)
app.command()(predict.predict)
app.command()(modelling.evaluate)
app.command()(check.check)
app.command()(analyze.analyze)
app.command("import")(importing.import_corpus)


def main() -> None:
    run_app(app)
