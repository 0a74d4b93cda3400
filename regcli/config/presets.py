"""Each experiment's defaults, written as a user would write them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    settings: dict[str, str]
    panels: tuple[dict[str, str], ...] = ({},)


PRESETS = {
    "twolearners": Preset(
        {"degree": "2,10", "n": "15", "lambda": "0"},
        (
            {"title": "Noisy target", "qf": "10", "sigma2": "0.1"},
            {"title": "Noiseless complex target", "qf": "50", "sigma2": "0"},
        ),
    ),
    "heatmap": Preset(
        {"degree": "2,10", "n": "60:130", "lambda": "0"},
        (
            {"title": "Stochastic noise", "qf": "20", "sigma2": "0:2.5:0.05"},
            {"title": "Deterministic noise", "qf": "1:100", "sigma2": "0.1"},
        ),
    ),
    "lambda-sweep": Preset(
        {"degree": "15", "n": "30", "lambda": "0:2:0.01"},
        (
            {"title": "Stochastic noise", "qf": "15", "sigma2": "0,0.25,0.5"},
            {"title": "Deterministic noise", "qf": "15,30,100", "sigma2": "0"},
        ),
    ),
    "learning-curve": Preset(
        {"n": "log:5:1000:40", "lambda": "0", "qf": "20", "sigma2": "0.1"},
        ({"title": "Simple model", "degree": "2"}, {"title": "Complex model", "degree": "10"}),
    ),
    "degree-sweep": Preset({"degree": "0:40", "n": "20", "lambda": "0", "qf": "5", "sigma2": "0.1"}),
    "early-stopping": Preset(
        {"learner": "descent", "degree": "15", "n": "30", "lambda": "0", "qf": "15", "sigma2": "0.25,0.5"}
        | {"steps": "log:1:100000:51"}
    ),
    "weight-paths": Preset(
        {"learner": "ridge,lasso", "degree": "10", "n": "20", "lambda": "log:1e-3:1e3:61"}
        | {"qf": "5", "sigma2": "0.1"}
    ),
    "select": Preset(
        {"degree": "15", "n": "30", "lambda": "log:0.01:100:41", "qf": "15", "sigma2": "0.5"}
        | {"selector": "holdout,cv,loo,one-se,evidence,in-sample,oracle"}
    ),
    "fit": Preset({}),
}
