# Rscript stress_judge.R FOLDER: glmmTMB's answer for each NAME.case in the folder that has no NAME.answer yet.
suppressWarnings(suppressMessages({library(jsonlite); library(glmmTMB)}))

judge <- function(case) {
  call <- case$call
  data <- as.data.frame(case$data)
  data$.weight <- if (is.null(call$weights)) 1 else data[[call$weights]]
  family <- switch(call$family, gamma = "Gamma", beta = "beta_family", call$family)
  if (family == "Gamma" && !is.null(call$zero_inflation)) family <- "ziGamma"
  fit <- glmmTMB(
    as.formula(call$formula), data, do.call(family, list(link = call$link)), weights = .weight,
    ziformula = as.formula(if (is.null(call$zero_inflation)) "~ 0" else call$zero_inflation),
    dispformula = as.formula(if (is.null(call$dispersion)) "~ 1" else call$dispersion)
  )
  table <- coef(summary(fit))$cond
  list(
    converged = fit$fit$convergence == 0 && isTRUE(fit$sdr$pdHess) && is.finite(fit$fit$objective),
    # glmmTMB squares a negative predictor under the sqrt link; glm and lackfit hold it out of range.
    out_of_range = call$link == "sqrt" && any(predict(fit, type = "link") < 0),
    loglik = -fit$fit$objective, names = I(rownames(table)), se = I(unname(table[, 2])), parameters = fit$fit$par
  )
}

invisible(glmmTMB(count ~ 1 + (1 | site), Salamanders, poisson))  # Loads what every child needs.
for (path in list.files(commandArgs(TRUE)[1], "\\.case$", full.names = TRUE)) {
  target <- sub("case$", "answer", path)
  if (file.exists(target)) next
  # In a child process, since glmmTMB can loop for ever in compiled code.
  child <- parallel::mcparallel(suppressMessages(suppressWarnings(judge(fromJSON(path)))), silent = TRUE)
  answer <- parallel::mccollect(child, wait = FALSE, timeout = 30)[[1]]
  if (is.null(answer)) tools::pskill(child$pid, tools::SIGKILL)
  if (!is.list(answer)) answer <- list(converged = FALSE, error = if (is.null(answer)) "no answer" else c(answer))
  write_json(answer, target, auto_unbox = TRUE, digits = NA, na = "null")
}
