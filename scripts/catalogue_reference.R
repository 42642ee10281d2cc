# Simulate data for one member of each catalogue family, fit it without homotopy_ml, and print the fits as JSON.
# scripts/compare_catalogue_with_r.py runs this file. It needs the packages jsonlite, lavaan, lme4 and numDeriv.

suppressMessages({library(lavaan); library(lme4); library(numDeriv)})
fits <- list()

add_fit <- function(name, method, data, ...) {
  fits[[length(fits) + 1]] <<- list(name = name, method = method, data = data, ...)
}

reset_seed <- function(name) set.seed(sum(utf8ToInt(name)))

# Return the best of BFGS runs from `true_theta` and from perturbations of it, refined by Newton's method.
maximise_likelihood <- function(log_likelihood, true_theta) {
  compute_loss <- function(theta) {
    value <- tryCatch(suppressWarnings(-log_likelihood(theta)), error = function(condition) NaN)
    if (is.finite(value)) value else 1e100
  }
  starts <- c(list(true_theta), replicate(5, true_theta * runif(length(true_theta), 0.8, 1.2), simplify = FALSE))
  control <- list(reltol = 1e-14, maxit = 2000, ndeps = rep(1e-6, length(true_theta)))
  runs <- lapply(starts, optim, fn = compute_loss, method = "BFGS", control = control)
  theta <- runs[[which.min(sapply(runs, `[[`, "value"))]]$par
  compute_information <- function(theta) hessian(compute_loss, theta, method.args = list(d = 0.01))
  for (step in 1:3) theta <- theta - solve(compute_information(theta), grad(compute_loss, theta))
  list(theta = theta, value = log_likelihood(theta), covariance = solve(compute_information(theta)))
}

# Apply the delta method. `to_parameters` maps the parameters that are used here to those of the catalogue's model.
compute_standard_errors <- function(fit, to_parameters) {
  parameter_jacobian <- jacobian(to_parameters, fit$theta)
  I(sqrt(diag(parameter_jacobian %*% fit$covariance %*% t(parameter_jacobian))))
}

# Simulate and fit multinomial samples. `weights(theta)` is proportional to the probabilities within each of the `groups`.
fit_multinomial <- function(name, true_theta, weights, is_implicit = FALSE, groups = 1, totals = 20000) {
  reset_seed(name)
  groups <- rep_len(groups, length(weights(true_theta)))
  compute_probabilities <- function(theta) weights(theta) / ave(weights(theta), groups, FUN = sum)
  counts <- unlist(Map(rmultinom, 1, totals, split(compute_probabilities(true_theta), groups)))
  fit <- maximise_likelihood(function(theta) sum(counts * log(compute_probabilities(theta))), true_theta)
  saturated_value <- sum(counts * log(counts / ave(counts, groups, FUN = sum)))
  add_fit(name, "optim", counts, log_likelihood = fit$value, estimate = compute_probabilities(fit$theta),
    deviance = 2 * (saturated_value - fit$value), degrees_of_freedom = length(counts) - max(groups) - length(true_theta),
    standard_errors = compute_standard_errors(fit, if (is_implicit) compute_probabilities else identity),
    aic = 2 * length(true_theta) - 2 * fit$value, bic = log(sum(counts)) * length(true_theta) - 2 * fit$value)
}

# Fit a Poisson regression on the columns of `design`. Cells whose `scaling` is 0 are structural zeros.
fit_log_linear <- function(name, design, scaling = rep(1, nrow(design))) {
  reset_seed(name)
  counts <- rpois(nrow(design), 40 * scaling)
  is_possible <- scaling > 0
  fit <- glm(counts ~ design, poisson, offset = log(scaling), subset = is_possible, control = list(epsilon = 1e-13))
  estimate <- replace(0 * counts, is_possible, fitted(fit) / sum(counts))
  value <- sum(counts[is_possible] * log(estimate[is_possible]))
  add_fit(name, "glm", counts, log_likelihood = value, estimate = estimate, deviance = deviance(fit),
    degrees_of_freedom = df.residual(fit), standard_errors = I(unname(coef(summary(fit))[-1, "Std. Error"])),
    aic = 2 * (fit$rank - 1) - 2 * value, bic = log(sum(counts)) * (fit$rank - 1) - 2 * value)
}

compute_normal_log_density <- function(rows, centre, covariance) {
  log_determinant <- 2 * sum(log(diag(chol(covariance))))
  -sum(mahalanobis(rows, centre, covariance) + log_determinant + length(centre) * log(2 * pi)) / 2
}

simulate_normal <- function(count, covariance, centre = seq_len(nrow(covariance))) {
  round(MASS::mvrnorm(count, centre, covariance), 3)
}

# Simulate and fit normal observations with a free mean.
fit_normal <- function(name, true_theta, covariance) {
  reset_seed(name)
  rows <- simulate_normal(100, covariance(true_theta))
  size <- ncol(rows)
  fit <- maximise_likelihood(function(theta) compute_normal_log_density(rows, colMeans(rows), covariance(theta)), true_theta)
  saturated_value <- compute_normal_log_density(rows, colMeans(rows), cov.wt(rows, method = "ML")$cov)
  parameter_count <- length(true_theta) + size
  add_fit(name, "optim", rows, log_likelihood = fit$value, estimate = c(covariance(fit$theta)),
    deviance = 2 * (saturated_value - fit$value), degrees_of_freedom = choose(size + 1, 2) - length(true_theta),
    standard_errors = compute_standard_errors(fit, identity),
    aic = 2 * parameter_count - 2 * fit$value, bic = log(nrow(rows)) * parameter_count - 2 * fit$value)
}

# `pattern` lists the lower triangle by columns, with the index of each entry's parameter or else 0.
fill_symmetric <- function(theta, pattern) lav_matrix_vech_reverse(c(0, theta)[pattern + 1])

fit_concentration <- function(name, true_theta, pattern) {
  fit_normal(name, true_theta, function(theta) solve(fill_symmetric(theta, pattern)))
}

fit_graph <- function(name, size, edges) {
  adjacency <- diag(size)
  adjacency[rbind(edges, edges[, 2:1])] <- 1
  is_free <- lav_matrix_vech(adjacency)
  fit_concentration(name, lav_matrix_vech(1.6 * diag(size) + 0.4)[is_free == 1], cumsum(is_free) * is_free)
}

run_lavaan <- function(syntax, frame, ...) {
  lavaan(syntax, frame, meanstructure = TRUE, information = "observed", fixed.x = FALSE, ...)
}

add_lavaan_fit <- function(name, data, fit, estimate, standard_errors) {
  measures <- unclass(fitMeasures(fit, c("logl", "chisq", "df", "aic", "bic")))
  add_fit(name, "lavaan", data, log_likelihood = measures[["logl"]], estimate = estimate,
    deviance = measures[["chisq"]], degrees_of_freedom = measures[["df"]], standard_errors = unname(standard_errors),
    aic = measures[["aic"]], bic = measures[["bic"]])
}

fit_structural_equations <- function(name, syntax, covariance) {
  reset_seed(name)
  rows <- simulate_normal(100, covariance)
  variables <- paste0("X", seq_len(ncol(rows)))
  fit <- run_lavaan(syntax, data.frame(rows), auto.var = TRUE, int.ov.free = TRUE)
  errors <- sqrt(diag(vcov(fit)))
  add_lavaan_fit(name, rows, fit, c(fitted(fit)$cov[variables, variables]), errors[!endsWith(names(errors), "~1")])
}

# Simulate and fit one observation with unit variances, whose mean is `point(theta)`.
fit_nearest_point <- function(name, true_theta, point, is_implicit = FALSE) {
  reset_seed(name)
  data <- round(point(true_theta) + rnorm(length(point(true_theta)), sd = 0.05), 3)
  fit <- maximise_likelihood(function(theta) sum(dnorm(data, point(theta), log = TRUE)), true_theta)
  add_fit(name, "optim", data, log_likelihood = fit$value, estimate = point(fit$theta),
    deviance = sum((data - point(fit$theta))^2), degrees_of_freedom = length(data) - length(true_theta),
    standard_errors = compute_standard_errors(fit, if (is_implicit) point else identity),
    aic = 2 * length(true_theta) - 2 * fit$value)
}

fit_hypersurface <- function(name, true_theta, point) fit_nearest_point(name, true_theta, point, is_implicit = TRUE)

# Helpers for tables, whose last variable changes fastest.
complete_simplex <- function(free) c(free, 1 - sum(free))
multiply_margins <- function(...) c(Reduce(kronecker, list(...)))
list_cells <- function(...) rev(expand.grid(lapply(rev(list(...)), function(count) factor(seq_len(count)))))
compute_maximal_minors <- function(x) combn(4, 2, function(columns) det(cbind(diag(2), matrix(x, 2))[, columns]))

# Build a table of three pairwise independent binary variables from their margins and the first cell's probability.
build_pairwise_independent_table <- function(x) {
  independent <- do.call(multiply_margins, lapply(x[1:3], complete_simplex))
  independent + (x[4] - independent[1]) * multiply_margins(c(1, -1), c(1, -1), c(1, -1))
}

# Discrete models
fit_multinomial("twisted-cubic", 0.7, function(t) t^(0:3))
fit_multinomial("binomial:3", 0.3, function(t) dbinom(0:3, 3, t))
fit_multinomial("binomial-mixture:2,4", c(0.4, 0.2, 0.7), function(x) {
  x[1] * dbinom(0:4, 4, x[2]) + (1 - x[1]) * dbinom(0:4, 4, x[3])
})
fit_multinomial("multinomial-mixture:2,2,5", c(0.4, 0.2, 0.7), function(x) {
  sapply(5:0, function(k) sum(complete_simplex(x[1]) * sapply(x[2:3], function(t) dmultinom(c(k, 5 - k), prob = c(t, 1 - t)))))
})
fit_multinomial("independence:2,3", c(0.3, 0.2, 0.5), function(x) {
  multiply_margins(complete_simplex(x[1]), complete_simplex(x[2:3]))
})
fit_multinomial("rank:3,3,2", c(0.6, 0.3, 0.1, 0.2, 0.4, 0.3, 0.4), function(x) {
  columns <- cbind(complete_simplex(x[1:2]), complete_simplex(x[3:4]))
  c(t(cbind(columns, columns %*% complete_simplex(x[5]))) * complete_simplex(x[6:7]))
})
fit_multinomial("symmetric-rank:3,2", c(0.3, 1.5, 0.4, 0.6), function(x) {
  left <- rbind(diag(2), x[3:4])
  lav_matrix_vech(left %*% matrix(c(1, x[1], x[1], x[2]), 2) %*% t(left) / (1 + diag(3)))
})
fit_multinomial("tensor-rank:2x2x2,2", c(0.4, 0.2, 0.3, 0.25, 0.7, 0.8, 0.9), function(x) {
  x[1] * do.call(multiply_margins, lapply(x[2:4], complete_simplex)) +
    (1 - x[1]) * do.call(multiply_margins, lapply(x[5:7], complete_simplex))
})
fit_multinomial("marginal-independence:12,13,23", c(0.4, 0.5, 0.6, 0.15), build_pairwise_independent_table)
fit_multinomial("missing-table:2,3", c(0.4, 0.2, 0.3, 0.5, 0.1), function(x) {
  table <- rbind(complete_simplex(x[2:3]), complete_simplex(x[4:5])) * complete_simplex(x[1])
  c(t(table), rowSums(table), colSums(table))
}, groups = rep(1:3, c(6, 2, 3)), totals = c(900, 200, 70))
fit_multinomial("phylogenetic:jc,3", c(0.05, 0.08, 0.11), function(x) {
  compute_pattern <- function(leaves) sum(sapply(1:4, function(root) prod(ifelse(leaves == root, 1 - 3 * x, x)))) / 4
  c(4, 12, 12, 12, 24) * sapply(list(c(1, 1, 1), c(1, 1, 2), c(1, 2, 1), c(1, 2, 2), 1:3), compute_pattern)
})
fit_multinomial("grassmannian:2,4", c(-1, 2, -2, 1), compute_maximal_minors)
fit_multinomial("squared-grassmannian:2,4", c(-1, 1.5, -2, 1.2), function(x) compute_maximal_minors(x)^2)
fit_multinomial("determinantal-process:2", c(1, 0.8, 2), function(x) c(1, x[1], x[3], x[1] * x[3] - x[2]^2))
fit_multinomial("hardy-weinberg", 0.3, function(t) dbinom(0:2, 2, t), is_implicit = TRUE)
fit_multinomial("random-censoring", c(0.7, 1.4), function(rates) {
  # The censoring time has rate 1, and comes first, between the two events, or last.
  after_first <- rates / (1 + rev(rates))
  c(1, after_first, sum(rates) - sum(after_first))
}, is_implicit = TRUE)
fit_multinomial("cubic-curve", 0.4, function(t) c(1 - sum(t^(1:3)), t^(1:3)))
fit_multinomial("diana-dice", c(0.4, 0.3), function(x) {
  c(cbind(c(0.15, 0.33, 0.36, 0.16), c(0.27, 0.24, 0.23, 0.26), 0.25) %*% complete_simplex(x))
}, totals = 1e6)
fit_multinomial("flip-again", 0.6, function(s) c(s * s, s * (1 - s), 1 - s))
fit_multinomial("sharp-curve", 0.4, function(t) c(t^3, 3 * t * (1 - t), (1 - t)^3))

# Toric models
fit_log_linear("hierarchical:2x3x2,12,13,23", model.matrix(~ .^2, list_cells(2, 3, 2))[, -1])
fit_log_linear("segre:3,4", model.matrix(~., list_cells(3, 4))[, -1])
fit_log_linear("segre:3,3,scaling=0x1x2x1x0x1x3x1x0", model.matrix(~., list_cells(3, 3))[, -1], c(0, 1, 2, 1, 0, 1, 3, 1, 0))
fit_log_linear("veronese:2,2", cbind(c(2, 1, 0, 1, 0, 0), c(0, 1, 2, 0, 1, 0)))
fit_log_linear("scroll:2,3", cbind(rep(1:0, 3:4), c(0:2, 0:3)))
fit_log_linear("hypersimplex:2,4", t(combn(4, 2, tabulate, nbins = 4))[, 1:3])
fit_log_linear("beta-blockmodel:2,3", t(combn(5, 2, function(edge) {
  c(tabulate(edge, 2), all(edge <= 2), tabulate(edge, 4)[3:4], sum(edge <= 2) == 1)
}))[, 1:5])

# Gaussian models
fit_normal("toeplitz:3", c(2, 1, 0.4), toeplitz)
fit_normal("catalecticant:2,2", c(3, 0.3, 1, 0.4, 2), function(x) matrix(x[outer(1:3, 0:2, "+")], 3))
fit_normal("correlation:3", c(0.3, 0.5, -0.2), function(x) diag(3) + fill_symmetric(x, c(0, 1, 2, 0, 3, 0)))
fit_normal("equicorrelation:3", 0.4, function(r) r + (1 - r) * diag(3))
fit_normal("covariance-graph:12,23", c(2, 0.7, 3, -0.8, 1), function(x) fill_symmetric(x, c(1, 2, 0, 3, 4, 5)))
fit_normal("brownian-tree:3", c(1, 1, 2, 1.5), function(x) x[1] + diag(x[2:4]))
fit_normal("concentration-net", c(1, 0.5, 0.8), function(x) solve(fill_symmetric(c(x, sum(x)), c(4, 3, 2, 4, 1, 4))))
fit_graph("gaussian-graph:123,34", 4, rbind(1:2, c(1, 3), 2:3, 3:4))
fit_graph("gaussian-cycle:4", 4, cbind(1:4, c(2:4, 1)))
fit_graph("gaussian-wheel:4", 5, rbind(cbind(1:4, c(2:4, 1)), cbind(1:4, 5)))
fit_graph("gaussian-bipartite:2,3", 5, as.matrix(expand.grid(1:2, 3:5)))
fit_concentration("coloured-graph:1=3,12=23", c(2, 0.5, 3), c(1, 2, 0, 3, 2, 1))
fit_concentration("frets", c(2, 3, 0.5, 0.6, 0.7), c(1, 3, 0, 4, 1, 4, 0, 2, 5, 2))
fit_structural_equations("factor-analysis:4,1", "f =~ X1 + X2 + X3 + X4; f ~~ 1 * f", tcrossprod(c(1, 0.8, 1.2, 0.9)) + diag(4))
fit_structural_equations("mixed-graph:1to3,2to4,3bi4", "X3 ~ X1; X4 ~ X2; X3 ~~ X4; X1 ~~ 0 * X2", 0.3 + diag(4))

local({
  reset_seed("behrens-fisher:2")
  first_sample <- simulate_normal(30, 0.5 + diag(2))
  second_sample <- simulate_normal(30, 3 * diag(2) - 0.5)
  frame <- data.frame(rbind(first_sample, second_sample), sample = rep(1:2, each = 30))
  syntax <- "X1 ~~ X1 + X2; X2 ~~ X2; X1 ~ c(m1, m1) * 1; X2 ~ c(m2, m2) * 1"
  fit <- run_lavaan(syntax, frame, group = "sample", ceq.simple = TRUE)
  blocks <- lapply(fitted(fit), function(moments) unclass(moments$cov))
  # The catalogue's parameters are the entries of the two concentration matrices, and the mean.
  start <- c(unlist(lapply(blocks, function(block) lav_matrix_vech(solve(block)))), fitted(fit)[[1]]$mean)
  direct_fit <- maximise_likelihood(function(x) {
    compute_normal_log_density(first_sample, x[7:8], solve(lav_matrix_vech_reverse(x[1:3]))) +
      compute_normal_log_density(second_sample, x[7:8], solve(lav_matrix_vech_reverse(x[4:6])))
  }, unname(start))
  add_lavaan_fit("behrens-fisher:2", cbind(first_sample, second_sample), fit, c(lav_matrix_bdiag(blocks)), sqrt(diag(direct_fit$covariance)))
})

local({
  reset_seed("missing-normal")
  rows <- simulate_normal(40, 0.8 + diag(2))
  rows[26:33, 2] <- NA
  rows[34:40, 1] <- NA
  fit <- run_lavaan("X1 ~~ X1; X2 ~~ X2; X1 ~~ X2; X1 ~ 1; X2 ~ 1", data.frame(rows), missing = "ml")
  compute_sums <- function(values) c(length(values), sum(values), sum(values^2))
  pairs <- rows[1:25, ]
  data <- c(25, colSums(pairs), lav_matrix_vech(crossprod(pairs)), compute_sums(rows[26:33, 1]), compute_sums(rows[34:40, 2]))
  add_fit("missing-normal", "lavaan", data, log_likelihood = c(logLik(fit)), estimate = unname(unclass(coef(fit))),
    standard_errors = unname(sqrt(diag(vcov(fit)))), aic = AIC(fit))
})

fit_two_way_layout <- function(name, terms) {
  reset_seed(name)
  frame <- setNames(list_cells(6, 7, 2), c("a", "b", "replicate"))
  frame$c <- interaction(frame$a, frame$b)
  build_covariance <- function(variances) {
    effects <- Map(function(term, variance) variance * outer(frame[[term]], frame[[term]], "=="), terms, head(variances, -1))
    Reduce(`+`, effects) + tail(variances, 1) * diag(nrow(frame))
  }
  frame$y <- simulate_normal(1, build_covariance(c(c(6, 5, 2)[seq_along(terms)], 1)), rep(10, nrow(frame)))
  control <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10))
  fit <- lmer(reformulate(sprintf("(1 | %s)", terms), "y"), frame, REML = FALSE, control = control)
  variances <- c(sapply(VarCorr(fit)[terms], c), sigma(fit)^2, use.names = FALSE)
  compute_density <- function(x) compute_normal_log_density(frame$y, rep(mean(frame$y), nrow(frame)), build_covariance(x))
  add_fit(name, "lme4", anova(lm(reformulate(terms, "y"), frame))[["Sum Sq"]], log_likelihood = c(logLik(fit)),
    estimate = variances, standard_errors = sqrt(diag(solve(-hessian(compute_density, variances)))), aic = AIC(fit))
}
fit_two_way_layout("two-way-layout:6,7,2", c("a", "b"))
fit_two_way_layout("two-way-layout:6,7,2,interaction", c("a", "b", "c"))

# Distance models
fit_nearest_point("ed-rank:2,3,1", c(1, 2, 0.5, -1), function(x) multiply_margins(x[1:2], c(1, x[3:4])))
fit_nearest_point("ed-tensor:2,2,2", c(2, 0.5, -1, 1.5), function(x) x[1] * multiply_margins(c(1, x[2]), c(1, x[3]), c(1, x[4])))
fit_nearest_point("ed-marginal-independence:12,13,23", c(0.4, 0.5, 0.6, 0.15), build_pairwise_independent_table)
fit_nearest_point("ed-cayley-menger:3", c(1, 2.5), function(z) c(dist(c(0, z)))^2)
fit_nearest_point("ed-phylogenetic:jc,3", c(0.9, 0.7, 0.8), function(x) c(x[2] * x[3], x[1] * x[3], x[1] * x[2], prod(x)))
fit_nearest_point("ed-twisted-cubic", c(1, 0.7), function(x) x[1]^(3:0) * x[2]^(0:3))
fit_hypersurface("ed-hurwitz:3", c(1, 2), function(x) c(x, prod(x)))
fit_hypersurface("ed-circle", 1, function(angle) c(cos(angle), sin(angle)))
fit_hypersurface("ed-ellipse", 1, function(angle) c(2 * cos(angle), sin(angle)))
fit_hypersurface("ed-parabola", 1, function(x) c(x, x^2))
fit_hypersurface("ed-cardioid", 2, function(angle) (1 - cos(angle)) * c(cos(angle), sin(angle)))
fit_hypersurface("ed-sextic", 0.3, function(x) {
  c(x, uniroot(function(y) (x^4 + y^4 - 1) * (x^2 + y^2 - 2) + x^5 * y, c(0.8, 1.15), tol = 1e-15)$root)
})
fit_hypersurface("ed-circular-cone", c(2, 1), function(x) x[1] * c(1, cos(x[2]), sin(x[2])))
fit_hypersurface("ed-cayley-cubic", c(2, 1, 1.3), function(x) x[1] * c(1, cos(x[2]), cos(x[3]), cos(x[2] + x[3])))
fit_hypersurface("ed-nodal-cubic", c(2, 1), function(x) c(x, x[2]^3 / (x[1]^2 - x[2]^2)))
fit_hypersurface("ed-whitney-umbrella", c(2, 1, 1.5), function(x) c(x[1], x[2] * x[3]^2 / x[1]^2, x[2:3]))

cat(jsonlite::toJSON(fits, digits = I(13), auto_unbox = TRUE))
