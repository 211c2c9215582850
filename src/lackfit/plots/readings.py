"""A line on how to read each plot of the report."""

READINGS = {
    "qq": (
        "A right model's residuals follow the dashed line, inside the band. A steeper run means too much variance, "
        "a flatter one too little, and a bend means skew or heavy tails."
    ),
    "pooled": (
        "Single trials are pooled, since one says little by itself. A right model's groups scatter round zero; "
        "open circles rest on one trial and are weak evidence."
    ),
    "variance": (
        "Dots are the variance in the data, and the line is what the model allows. Dots mostly above the line mean "
        "too much variance, and below it too little."
    ),
    "rootogram": (
        "Each bar hangs from the frequency that the model expects. A bar that drops below the band is a value seen "
        "too often; one that stops short of it is seen too rarely. The first bar is the zeros."
    ),
    "outliers": (
        "The labelled rows are the most extreme. A few far from the rest may be errors in the data; many mean that "
        "the model allows too little variance."
    ),
    "surprises": (
        "Single trials always form two arcs: events above zero, and the rest below. The labelled rows are the "
        "outcomes that the model thought least likely."
    ),
    "trend": (
        "Where the model's mean is right, the average residual stays in the band. Above it the model predicts too "
        "little, and below it too much."
    ),
    "spread": (
        "Higher means more variable. Where the model follows the changes in variance, the average stays level, "
        "inside the band."
    ),
    "slopes": (
        "Each line is one cluster's residuals. Lines that fan out far beyond the scatter of single rows mean that "
        "the effect differs between clusters."
    ),
    "normality": (
        "These are the clusters' effects, drawn at random given the data. Normal ones follow the dashed line; a bend "
        "means skew, and a step two kinds of cluster."
    ),
    "effects": (
        "Each dot is one cluster's estimated effect. Dots all at zero mean that the data show no more difference "
        "between clusters than chance would."
    ),
    "clustering": (
        "If rows of one cluster were independent, the clusters' means would stay in the band. Means outside it show "
        "that they share something that the model lacks."
    ),
    "lags": (
        "Independent residuals stay in the band at every lag. Correlation that starts high and fades means that "
        "neighbours resemble each other."
    ),
    "map": (
        "Orange places lie above the model's prediction and blue ones below it. Independent residuals look like "
        "salt and pepper; patches of one colour mean spatial correlation."
    ),
    "leverage": (
        "Rows far to the right have unusual predictors. Those beyond the dashed contour of 0.5 move the estimates "
        "noticeably by themselves."
    ),
    "influence": "The further right a cluster lies, the more the coefficients would change without it.",
}
