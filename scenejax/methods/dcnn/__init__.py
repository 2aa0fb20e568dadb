"""The MPSO paper's small network, trained from scratch."""
