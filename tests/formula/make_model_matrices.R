# Writes model_matrices.json: R's model.matrix on a small table, and on new rows past its range.
# Run from this folder with Rscript. Needs jsonlite.
library(splines)
set.seed(7)
n <- 30
train <- data.frame(
  y = round(rnorm(n), 2), x = round(runif(n, 1, 9), 2), z = round(rnorm(n), 2), ties = pmax(sample(-8:14, n, TRUE), 0),
  gappy = round(rnorm(n, 5), 2), k = sample(c(2, 10, 1), n, TRUE), a = sample(c("p", "q", "r"), n, TRUE),
  b = sample(c("u", "v"), n, TRUE), flag = runif(n) > 0.5
)
train$y[c(3, which.max(train$x))] <- NA
train$gappy[c(5, 11)] <- NA
new <- train[c(1, 2, 4), ]
new$x <- c(0.1, 4.4, 12)
new$z <- c(-5, 0.2, 4)

formulas <- c(
  "x * a", "a * b", "a:b", "0 + a:b", "0 + a + b", "x + a * b - 1", "0 + x:a + b", "0 + x + x:a", "a / x", "a / b / x",
  "a + b %in% a", "(x + a + b)^2", "(x + a + b)^3 - x:a", "x:a + x:b", "x:z + x:a", "a:b + a:flag", "b:a + a + x",
  "0 + z:flag + z:a:flag", "0 + a:b + a:x + b:x:a",
  "-1 + flag", "x - 0", "0 + x + 1", "(a + b) / x", "flag * x", "factor(k) * b", "factor(k, levels = c(10, 1, 2))",
  "relevel(factor(a), ref = \"q\")", "relevel(factor(k), 2)", "interaction(a, b)", "I(x > 4) + I(a == \"p\" | z < 0)",
  "I(a %in% c(\"p\", \"r\")) + I(!flag & b != \"u\")", "I(-x^2 + 2^-z * 3 - x/2/4) + I(2^z^2) + I(x %% 2 + x %/% 2)",
  "log(x, base = 2) + log2(x) + log10(x) + log1p(x) + exp(z) + sqrt(x) + abs(z)", "sin(2 * pi * x/12) + cos(x)",
  "floor(z) + ceiling(z) + round(x) + pmin(x, 5) + pmax(z, 0, x - 6)", "ifelse(flag, x, -1) + as.numeric(flag)",
  "ifelse(z > 0, \"up\", \"down\")", "scale(x) + scale(gappy)", "scale(x, scale = FALSE) + scale(z, center = F)",
  "scale(x, 2, 3)", "poly(x, 1)", "poly(x, 4)", "poly(log(x), degree = 2) * a", "poly(x, 2):poly(z, 2)",
  "poly(x, 3, raw = TRUE)", "bs(x)", "bs(x, df = 6)", "bs(gappy, 4)", "bs(x, degree = 1, knots = c(6, 3))",
  "0 + bs(x, df = 5, degree = 2, intercept = TRUE)", "bs(ties, df = 7)", "ns(x)", "ns(x, 2)", "splines::ns(x, df = 3)",
  "ns(x, 6)", "ns(ties, df = 5)", "ns(x, knots = c(3, 5))", "ns(x, df = 3, Boundary.knots = c(2, 8))",
  "0 + ns(z, df = 4, intercept = TRUE)", "cut(z, 3)", "cut(ties, 2, right = FALSE) * b", "cut(x, c(Inf, 2.5, 0, 5))",
  "cut(ties, c(0, 3, 14), include.lowest = TRUE)", "cut(ties, c(0, 3, 14), right = F, include.lowest = T)",
  "cut(x, quantile(x), include.lowest = TRUE)", "cut(x, seq(0, 15, by = 2.5))", "cut(x + 1000, 3)",
  "cut(x * 10000, 3, dig.lab = 5)", "cut(x, c(0, 3, 6, 20), c(\"out\", \"mid\", \"out\"))",
  "cut(x, seq(from = 0, to = 12, length.out = 4), labels = FALSE)", "cut(x, c(0, median(x), max(x)))"
)
columns <- function(matrix) unname(t(signif(unclass(matrix)[, , drop = FALSE], 11)))
cases <- lapply(formulas, function(right) {
  formula <- paste("y ~", right)
  frame <- model.frame(as.formula(formula), train, drop.unused.levels = TRUE)
  fitted <- model.matrix(terms(frame), frame)
  predictors <- delete.response(terms(frame))
  # R itself cannot relevel or rescale some new data; those cases have no prediction.
  # Nor does it keep the breaks that cut() learnt.
  predicted <- if (!grepl("cut.*(quantile|median|, [23][,)])", right)) tryCatch(
    columns(model.matrix(predictors, model.frame(predictors, new, xlev = .getXlevels(predictors, frame)))),
    error = function(error) NULL
  )
  list(formula = formula, terms = I(labels(terms(frame))), names = I(colnames(fitted)), train = columns(fitted), new = predicted)
})
json <- function(value) jsonlite::toJSON(value, auto_unbox = TRUE, digits = NA, na = "null", null = "null", dataframe = "columns")
rownames(new) <- NULL
writeLines(
  c(sprintf('{"train": %s,', json(train)), sprintf('"new": %s,', json(new)), '"cases": [', paste(sapply(cases, json), collapse = ",\n"), "]}"),
  "model_matrices.json"
)
