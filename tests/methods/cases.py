"""Small pipelines around one stage, for the `CASES` of each method's tests."""

import scenejax as sj

DCNN = sj.DCNN(steps=20, depth=2, width=8, views=1, optimizer="adam")
HEAD = sj.ELM(hidden=64)
SIFT = sj.SIFT(sizes=(8, 12), step=6)
WORDS = sj.Words(8, samples=500)


def restoring(stage):
    return sj.chain(it=stage, small=sj.Shrink(12), head=HEAD)


def coding(stage, *rest, sift=SIFT):
    return sj.chain(
        sift=sift, it=stage, pyramid=sj.Pyramid(2, "sum"), rest=sj.chain(*rest or [sj.Normalize()]), head=HEAD
    )
