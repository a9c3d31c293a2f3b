# The peer for penalised.py. Prints CPU seconds, then any tuned intercept and coefficients.
suppressMessages({library(glmnet); library(survival)})
given <- commandArgs(TRUE)
model <- given[2]; n <- as.integer(given[3]); p <- as.integer(given[4]); mix <- as.numeric(given[5])
data <- matrix(readBin(given[1], "double", n * (p + 2)), n)
time <- data[, 1]; event <- data[, 2]; x <- data[, -(1:2)]
set.seed(1)
fold <- sample(rep_len(1:10, n)); weights <- NULL
family <- if (model == "logistic") "binomial" else "cox"
ratio <- if (mix > 0) 0.01 else 1e-4

seconds <- system.time({
  y <- if (model == "logistic") event else Surv(time, event == 1)
  if (model == "fine-gray") {
    rows <- finegray(Surv(time, factor(event)) ~ id, data.frame(time, event, id = 1:n), etype = "1")
    x <- x[rows$id, ]; fold <- fold[rows$id]; weights <- rows$fgwt
    y <- Surv(rows$fgstart, rows$fgstop, rows$fgstatus)
  }
  fit <- suppressWarnings(if (given[6] == "1") {
    cv.glmnet(x, y, weights, family = family, alpha = mix, lambda.min.ratio = ratio, foldid = fold)
  } else {
    glmnet(x, y, family = family, alpha = mix, lambda.min.ratio = ratio)
  })
})
beta <- if (given[6] == "1") c(if (family == "cox") 0, as.vector(coef(fit, s = "lambda.min")))
cat(seconds[["user.self"]] + seconds[["sys.self"]], beta, "\n")
