"""The command's flags and help."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from typing import Any

from lackfit import __version__

MODEL_FLAGS = ("family", "link", "weights", "offset", "zero_inflation", "dispersion", "quadrature", "reml")
FILE_FLAGS = ("sep", "decimal", "encoding", "sheet", "dates", "na", "keep")
_FAMILIES = (
    "gaussian, binomial, poisson, gamma, inverse_gaussian, nbinom2, nbinom1, betabinomial, beta, tweedie, "
    "truncated_poisson, truncated_nbinom2, quasipoisson or quasibinomial"
)
_LINKS = "identity, log, logit, probit, cloglog, cauchit, inverse, inverse_squared or sqrt"
_SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend"}


def parser() -> ArgumentParser:
    top = ArgumentParser(
        prog="lackfit",
        description="Fit a GLM or GLMM, and learn from its residuals whether it fits and what to try next.",
        epilog='Try: lackfit check quine "Days ~ Eth + Age" --family poisson',
        allow_abbrev=False,
    )
    top.add_argument("--version", action="version", version=f"lackfit {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    unusable = "the fit did not converge or is separated"

    check = _modelling(commands, "check", "say what is wrong with a model, and what to try", "a check finds a problem")
    check.add_argument("--html", metavar="FILE", help="write the report as one self-contained page")
    check.add_argument("--json", action="store_true", help="print the report as JSON")
    check.add_argument("--checks", metavar="NAME", **_SEVERAL, help="run only these checks")
    check.add_argument("--cluster", metavar="COLUMN", help="a grouping that the model lacks, to test for dependence")
    check.add_argument("--time", metavar="COLUMN", help="times, to test for correlation along them")
    check.add_argument("--coords", metavar="COLUMN", **_SEVERAL, help="positions, to test for spatial correlation")
    check.add_argument(
        "--suggestions",
        action=BooleanOptionalAction,
        help="fit and rank remedies (default: if a check finds a problem)",
    )
    check.add_argument(
        "--executor",
        metavar="WHERE",
        default="threads",
        help="where refits run: threads (default), processes, or a Dask scheduler's tcp:// address",
    )

    fit = _modelling(commands, "fit", "print a model's estimates", unusable)
    fit.add_argument("--json", action="store_true", help="print the estimates as JSON")

    residuals = _modelling(commands, "residuals", "write each row's fitted value and residuals", unusable)
    residuals.add_argument(
        "-o", "--output", metavar="FILE", help=".csv, .tsv, .parquet or .xlsx (default: CSV on standard output)"
    )
    residuals.add_argument(
        "--target", metavar="NAME", default="conditional", help="conditional (default), marginal or sampled"
    )
    residuals.add_argument(
        "--kinds",
        metavar="KIND",
        **_SEVERAL,
        help="of response, pearson, deviance, working, quantile and simulated (default: all that apply)",
    )
    residuals.add_argument("--columns", metavar="COLUMN", **_SEVERAL, help="more columns to copy, such as identifiers")
    for command in (check, residuals):
        command.add_argument("--seed", type=int, default=0, help="of all random draws (default: 0)")

    about = "list the bundled data sets, or describe one"
    commands.add_parser("datasets", help=about, description=about).add_argument("name", metavar="NAME", nargs="?")
    return top


def _modelling(commands: Any, name: str, about: str, problem: str) -> ArgumentParser:
    command: ArgumentParser = commands.add_parser(
        name,
        help=about,
        description=f"{about.capitalize()}.",
        usage="%(prog)s DATA FORMULA --family NAME [options]",
        allow_abbrev=False,
    )
    command.add_argument("data", metavar="DATA", help="a file, - for standard input, or a bundled data set")
    command.add_argument("formula", metavar="FORMULA", help="as in R, in quotes: 'y ~ x + (1 | site)'")
    command.add_argument("--strict", action="store_true", help=f"exit with status 1 if {problem}")

    model = command.add_argument_group("the model").add_argument
    model("--family", metavar="NAME", required=True, help=_FAMILIES)
    model("--link", metavar="NAME", help=f"{_LINKS} (default: as in R)")
    model("--weights", metavar="COLUMN", help="trials, precisions or multipliers, by family")
    model("--offset", metavar="COLUMN", help="added to the linear predictor as it is")
    model("--zero-inflation", metavar="FORMULA", help="for the share of extra zeros, such as '~ 1'")
    model("--dispersion", metavar="FORMULA", help="for the dispersion, such as '~ site'")
    model("--quadrature", metavar="NODES", type=_nodes, default="auto", help="auto (default), 1 for Laplace, or more")
    model("--reml", action=BooleanOptionalAction, help="the default for Gaussian mixed models")

    file = command.add_argument_group("the file, where it is ambiguous").add_argument
    file("--sep", metavar="MARK", help="between cells: one character, tab or space")
    file("--decimal", metavar="MARK", help="'.' or ','")
    file("--encoding", metavar="NAME", help="such as cp1250")
    file("--sheet", metavar="NAME", help="a workbook's sheet, by name or by number from 1")
    file("--dates", metavar="ORDER", help="dmy, mdy or ymd")
    file("--na", metavar="VALUE", action="append", help="one more spelling of a missing value; may be repeated")
    file("--keep", metavar="VALUE", action="append", help="a value or column that means what it says; may be repeated")
    return command


def _nodes(text: str) -> int | str:
    if text != "auto" and not text.isdecimal():
        raise ArgumentTypeError(f"give auto or a whole number, not {text!r}")
    return text if text == "auto" else int(text)
