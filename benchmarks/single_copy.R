library(glmmTMB)

peer <- function(formula, family) {
  function(id, after, copies, input) {
    data <- data.frame(id = factor(id), after, copies, input)
    fit <- suppressWarnings(glmmTMB(formula, data, family))
    list(coefficients = suppressWarnings(summary(fit))$coefficients$cond)
  }
}

negative_binomial <- peer(copies ~ after + offset(log(input)) + (1 | id), nbinom2)
lognormal <- peer(copies ~ after + offset(log(input)) + (after | id), poisson)
