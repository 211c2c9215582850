# Times one glmmTMB fit, from data frame to standard errors, and prints its seconds and log-likelihood.
#   Rscript families.R CSV FORMULA FAMILY ZERO_INFLATION DISPERSION REPEATS
suppressWarnings(suppressMessages(library(glmmTMB)))
args <- commandArgs(TRUE)
data <- read.csv(args[1], stringsAsFactors = TRUE)
family <- get(if (args[3] == "beta") "beta_family" else args[3])()
timed <- function() system.time(vcov(fit <<- glmmTMB(as.formula(args[2]), data, family, ziformula = as.formula(args[4]),
  dispformula = as.formula(args[5]), control = glmmTMBControl(parallel = 2))))[["elapsed"]]
seconds <- min(replicate(as.integer(args[6]), suppressWarnings(timed())))
cat(seconds, sprintf("%.4f", c(logLik(fit))), "\n")
