# Rscript peers.R JOB RATINGS.csv OUTPUT [MODEL]
# Times a peer in CPU seconds, or writes a brms model and its data.
suppressMessages(library(jsonlite))
args <- commandArgs(trailingOnly = TRUE)
job <- args[1]
output <- args[3]
model <- args[4]
if (job == "insteval") {
  with(lme4::InstEval, write.csv(data.frame(item = d, rater = s, score = y), output, row.names = FALSE))
  quit()
}
ratings <- read.csv(args[2], colClasses = c(item = "factor", rater = "factor"))
covariates <- "PIRace + PIGender + PICareerStage"
criteria <- c("Significance", "Investigator", "Innovation", "Approach", "Environment")
factors <- switch(model, crossed = c("item", "rater"), panel = c("item", "rater", "panel"), "item")
fixed <- paste("score ~", if (model %in% c("mean", "noise")) covariates else "1")
formula <- as.formula(paste(fixed, paste0("+ (1 | ", factors, ")", collapse = " ")))
is_ordinal <- model %in% c("ordinal", "panel")
cpu <- function(call) sum(system.time(call)[c("user.self", "sys.self")])
set.seed(1)

brms_model <- function() {
  family <- if (is_ordinal) brms::cumulative("probit") else gaussian()
  if (model == "noise") formula <- brms::bf(formula, as.formula(paste("sigma ~", covariates)))
  list(
    code = as.character(brms::stancode(formula, ratings, family)),
    data = unclass(brms::standata(formula, ratings, family))
  )
}

# Parameter-expanded priors, no thinning and a short burn-in are MCMCglmm's best settings.
mcmcglmm <- function() {
  suppressMessages(library(MCMCglmm))
  n <- if (model == "criteria") 5 else 1
  expanded <- list(V = diag(n), nu = n + 2, alpha.mu = rep(0, n), alpha.V = diag(n) * 2.5^2)
  prior <- list(
    R = if (is_ordinal) list(V = 1, fix = 1) else list(V = diag(n), nu = 0.002),
    G = rep(list(expanded), length(factors))
  )
  options <- list(as.formula(fixed), reformulate(factors), family = "gaussian", nitt = 10300)
  if (is_ordinal) {
    ratings$score <- ordered(ratings$score)
    options[c("family", "nitt")] <- list("threshold", 5300)
  } else if (model == "criteria") {
    options <- list(
      as.formula(paste0("cbind(", toString(criteria), ") ~ trait - 1")), ~ us(trait):item,
      rcov = ~ us(trait):units, family = rep("gaussian", n), nitt = 2300
    )
  }
  options <- c(options, list(data = ratings, prior = prior, burnin = 300, thin = 1, verbose = FALSE))
  seconds <- cpu(fit <- do.call(MCMCglmm, options))
  list(seconds = seconds, variances = as.data.frame(fit$VCV), effects = as.data.frame(fit$Sol))
}

estimate <- function(fit) {
  fit()
  list(seconds = median(replicate(3, cpu(fit()))))
}
lmer <- function() suppressMessages(lme4::lmer(formula, ratings))
variances <- function(fit) as.data.frame(lme4::VarCorr(fit))$vcov

result <- switch(job,
  brms = brms_model(),
  mcmcglmm = mcmcglmm(),
  lmer = estimate(lmer),
  glmmtmb = estimate(function() glmmTMB::glmmTMB(formula, ratings, REML = TRUE, se = FALSE)),
  bootmer = {
    lmer()
    list(seconds = cpu(suppressMessages(lme4::bootMer(lmer(), variances, nsim = 1000))))
  },
  clmm = {
    ratings$score <- ordered(ratings$score)
    list(seconds = cpu(ordinal::clmm(formula, data = ratings, link = "probit", Hess = FALSE)))
  }
)
write_json(result, output, auto_unbox = TRUE, digits = NA, dataframe = "columns")
