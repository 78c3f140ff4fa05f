"""Names and numbers as the screen and the paper show them."""

from aal_dash.core.history import History
from aal_dash.core.task import Pool

_PLAIN = {
    "bought": "Labels bought",
    "train": "Training set size",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "rmse": "RMSE",
    "coverage": "Coverage",
    "hits": "Hits",
    "deletion_precision": "Deleted labels that are wrong",
    "deletion_recall": "Wrong labels that are deleted",
    "best": "Best so far",
    "cv_accuracy": "Estimated accuracy",
    "cv_balanced_accuracy": "Estimated balanced accuracy",
    "cv_rmse": "Estimated RMSE",
}


def plain(column: str) -> str:
    return _PLAIN.get(column, column)


def capitalised(name: str) -> str:
    """But pKd stays as it is."""
    return name if name[1:2].isupper() else name[:1].upper() + name[1:]


def metric_label(pool: Pool, metric: str) -> str:
    if metric in ("coverage", "hits"):
        return f"{plain(metric)} {'of' if metric == 'coverage' else 'in'} the top {pool.top_k:,}"
    if metric == "best":
        return f"Best {pool.quantity}"
    return f"{plain(metric)} (log10)" if pool.unit and metric.endswith("rmse") else plain(metric)


def about_run(history: History, seed: int) -> str:
    return f"{history.pool.title} · {history.recipe['name']} · seed {seed}"


def headline(history: History, round: int) -> dict[str, str]:
    closed = history.rounds[round]
    figures = {"Round": f"{round}", "Bought": f"{closed.bought:,}", "Train": f"{closed.train:,}"}
    for metric in list(closed.metrics)[:2]:
        figures[metric_label(history.pool, metric)] = number(closed.metrics[metric])
    if history.pool.noise:
        for name in ("precision", "recall"):
            figures[f"Deletion {name}"] = number(closed.metrics[f"deletion_{name}"])
    return figures


def number(value: float | None) -> str:
    if value is None:
        return "n/a"
    if abs(value) >= 1000 or (abs(value) > 1 and value == int(value)):
        return f"{value:,.0f}"
    return f"{value:.3f}" if 0.001 <= abs(value) <= 1 else f"{value:.4g}"


def literal(text: str) -> str:
    """For Bokeh, which reads text between $$ or \\( \\) as TeX: a zero-width space parts them."""
    return text.replace("$", "$\u200b").replace("\\", "\\\u200b")
