"""A paired comparison in plain words."""

from collections.abc import Mapping


def paired_verdict(first: str, second: str, gain: Mapping[str, float], images: int) -> str:
    """Claims a win or a loss only if the interval excludes zero."""
    difference, low, high = (100 * gain[key] for key in ("difference", "low", "high"))
    verdict = "beat" if low > 0 else "lost to" if high < 0 else "cannot be told apart from"
    same = f"{gain['splits']} splits" if "splits" in gain else f"{images} test images"
    return (
        f"{first} {verdict} {second}: {difference:+.1f} points on the same {same} "
        f"(paired 95% interval {low:+.1f} to {high:+.1f})."
    )
