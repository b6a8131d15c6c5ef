"""Plants: the default twin beside its peers on public data and on the canal lock, and its speed."""

from pathlib import Path

from benchmarks.plants import peers


def methods(seed: int) -> dict[str, peers.Method]:
    named = {name: peers.ours(name, seed) for name in ("default", "rnn")}
    return named | {"geco": peers.geco, "pca": peers.pca, "always": peers.always}


def run(shared: Path, seed: int, quick: bool) -> dict[str, float]:
    from benchmarks.plants import canal, public, speed

    data, figures = shared / "data", {}
    for data_set in (public.batadal, public.skab, public.tennessee_eastman):
        figures |= data_set(data, methods(seed), quick)
    return figures | public.quiet(data, methods(seed)) | canal.measure(seed, quick) | speed.measure(data, seed, quick)
