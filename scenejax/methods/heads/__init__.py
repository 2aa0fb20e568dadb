"""Classifiers on fixed features: the extreme learning machine and the SVM."""
