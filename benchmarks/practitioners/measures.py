"""Figures by name. The first is always the loss."""

import numpy as np
from sklearn.metrics import log_loss, roc_auc_score


def loss(figures):
    return next(iter(figures.values()))


def of_medians(actual, predicted):
    return {"mae": float(np.mean(np.abs(actual - predicted)))}


def of_means(actual, predicted):
    return {"rmse": float(np.sqrt(np.mean(np.square(actual - predicted))))}


def of_chances(happened, chances):
    return {
        "log_loss": float(log_loss(happened, chances)),
        "auc": float(roc_auc_score(happened, chances)),
    }
