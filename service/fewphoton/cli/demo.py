"""`fewphoton demo`."""

from typing import TYPE_CHECKING

import typer

from fewphoton.cli import words
from fewphoton.cli.common import connected, say, table

if TYPE_CHECKING:
    from fewphoton.client import Client

app = typer.Typer()
_STRANGER = "dioxane"
_MAP_SIDE = 96


@app.command()
def demo() -> None:
    """Go through the whole job on the simulator, with synthetic spectra. Nothing is kept."""
    from fewphoton.api.server import running
    from fewphoton.scratch import scratch
    from fewphoton.settings import Settings

    say("Everything here is simulated, and the spectra are synthetic.")
    with (
        scratch() as folder,
        running(Settings(data_dir=folder, host="127.0.0.1", port=0, demo=False)) as url,
        connected(url) as client,
    ):
        _tour(client)
        _tablet(client)
    say("\nTo try it yourself: `fewphoton serve --demo`, then `fewphoton measure` in another terminal.")


def _tour(client: "Client") -> None:
    client.simulator(seed=0)
    library = client.demo_library()
    say(f"\n1. Import a library: {', '.join(library.chemicals)}.")
    model = client.learn(library, priors={name: 1 for name in library.chemicals if name != _STRANGER})
    say(f"\n2. Learn a model on {model.channels} channels. We leave {_STRANGER} out, to meet it as a stranger.")

    design = client.design(model, n_masks=8, closed_set=True)
    say(f"\n3. Design masks: {design.n_masks}, and a bank of {design.bank_size} for adaptive runs.")
    say("   How often the best match is right:\n")
    shares = [
        [words.seconds(point.exposure_s), words.percent(point.accuracy), words.percent(point.random_accuracy)]
        for point in client.curve(design)[4:15:2]
    ]
    say("\n".join(f"   {line}" for line in table(["exposure", "designed masks", "random masks"], shares)))

    say("\n4. Measure each solvent until the answer is sure and strangers are ruled out:\n")
    rows = []
    for chemical in library.chemicals:
        client.set_sample(library, chemical)
        run = client.measure(design, sample=chemical)
        rows.append([chemical, words.outcome(run), f"{run.photons:,}", words.seconds(run.exposure_s)])
    say("\n".join(f"   {line}" for line in table(["sample", "answer", "photons counted", "exposure"], rows)))


def _tablet(client: "Client") -> None:
    library = client.demo_library("tablet")
    design = client.design(client.learn(library), n_masks=5, exposure_s=0.01)
    client.set_sample(library, tablet=True)
    made = client.map(design, _MAP_SIDE, _MAP_SIDE)
    say(f"\n5. Map a tablet in {_MAP_SIDE} by {_MAP_SIDE} pixels. A few of its grains are not in the library:\n")
    rows = [[share.chemical or f"({share.state})", f"{share.share:.1%}"] for share in made.shares]
    say("\n".join(f"   {line}" for line in table(["answer", "area"], rows)))
    say(f"\n   That took {made.photons / _MAP_SIDE**2:.0f} counted photons a pixel, and {words.seconds(made.clock_s)}.")
