"""The explorer: `panel serve apps/explorer.py`. It lists the runs in AAL_DASH_RUNS or ./runs."""

from aal_dash.ui.page import page

page().servable(title="aal_dash")
