library(survival)

tobit <- function(copies, input, design, person) {
  log_rate <- Surv(log(ifelse(copies == 0, 1, copies) / input), copies > 0, type = "left")
  fit <- survreg(log_rate ~ 0 + design, dist = "gaussian", maxiter = 200)
  list(
    coefficients = coef(fit), errors = sqrt(diag(vcov(fit)))[seq_len(ncol(design))],
    log_sd = log(fit$scale), log_likelihood = fit$loglik[2]
  )
}
