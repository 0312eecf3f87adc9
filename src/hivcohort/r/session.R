# Run f(arguments), and return its value or its error, with its warnings and its time.
guarded <- function(f, arguments) {
  warnings <- character()
  keep <- function(warning) {
    warnings <<- c(warnings, conditionMessage(warning))
    invokeRestart("muffleWarning")
  }
  began <- Sys.time()
  outcome <- tryCatch(
    list(value = withCallingHandlers(suppressMessages(do.call(f, arguments)), warning = keep)),
    packageNotFoundError = function(error) list(missing = error$package),
    error = function(error) list(error = conditionMessage(error))
  )
  seconds <- as.numeric(Sys.time() - began, units = "secs")
  as_sent <- function(x) if (is.character(x)) x else unclass(x) + 0
  outcome$value <- lapply(Filter(Negate(is.null), outcome$value), as_sent)
  c(outcome, list(warnings = unique(warnings), seconds = seconds))
}

versions <- function(packages) {
  names <- strsplit(packages, " ")[[1]]
  found <- lapply(names, function(name) {
    find.package(name)
    packageDescription(name)$Version
  })
  c(list(R = as.character(getRversion())), setNames(found, names))
}
