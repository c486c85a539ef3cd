# Rscript peers.R JOB RATINGS.csv OUTPUT [MODEL]: times lme4, clmm or MCMCglmm, or writes a brms model and its data.
suppressMessages(library(jsonlite))
args <- commandArgs(trailingOnly = TRUE)
job <- args[1]
output <- args[3]
if (job == "insteval") {
  with(lme4::InstEval, write.csv(data.frame(item = d, rater = s, score = y), output, row.names = FALSE))
  quit()
}
ratings <- read.csv(args[2], colClasses = c(item = "factor", rater = "factor"))
formulas <- list(
  one_way = score ~ 1 + (1 | item),
  crossed = score ~ 1 + (1 | item) + (1 | rater),
  ordinal = score ~ 1 + (1 | item) + (1 | rater) + (1 | panel),
  mean = score ~ PIRace + PIGender + PICareerStage + (1 | item)
)
formula <- formulas[[args[4]]]

if (job == "brms") {
  family <- if (args[4] == "ordinal") brms::cumulative("probit") else gaussian()
  if (args[4] == "noise") formula <- brms::bf(formulas$mean, sigma ~ PIRace + PIGender + PICareerStage)
  if (args[4] == "criteria") {
    formula <- brms::bf(brms::mvbind(Significance, Investigator, Innovation, Approach, Environment) ~ 1 + (1 | p | item)) +
      brms::set_rescor(TRUE)
  }
  result <- list(
    code = as.character(brms::stancode(formula, ratings, family)),
    data = unclass(brms::standata(formula, ratings, family))
  )
} else if (job == "mcmcglmm") {
  suppressMessages(library(MCMCglmm))
  # Parameter-expanded priors, no thinning and a short burn-in are its best settings.
  prior <- list(
    R = list(V = diag(5), nu = 0.002),
    G = list(list(V = diag(5), nu = 6, alpha.mu = rep(0, 5), alpha.V = diag(5) * 2.5^2))
  )
  set.seed(1)
  time <- system.time(fit <- MCMCglmm(
    cbind(Significance, Investigator, Innovation, Approach, Environment) ~ trait - 1,
    random = ~ us(trait):item, rcov = ~ us(trait):units, family = rep("gaussian", 5),
    data = ratings, prior = prior, nitt = 3300, burnin = 300, thin = 1, verbose = FALSE
  ))
  diagonal <- seq(1, 25, 6)
  irr <- fit$VCV[, diagonal] / (fit$VCV[, diagonal] + fit$VCV[, 25 + diagonal])
  result <- list(cpu_seconds = time[["user.self"]] + time[["sys.self"]], irr = t(unclass(irr)))
} else if (job == "clmm") {
  ratings$score <- ordered(ratings$score)
  seconds <- system.time(fit <- ordinal::clmm(formula, data = ratings, link = "probit"))[["elapsed"]]
  variance <- ordinal::VarCorr(fit)$item[1]
  result <- list(seconds = seconds, irr = variance / (1 + variance))
} else {
  suppressMessages(library(lme4))
  fit <- function() suppressMessages(lmer(formula, ratings))
  irr <- function(model) {
    variances <- as.data.frame(VarCorr(model))
    variances$vcov[variances$grp == "item"] / sum(variances$vcov)
  }
  first <- fit()
  seconds <- if (job == "bootmer") {
    system.time(suppressMessages(bootMer(fit(), irr, nsim = 1000)))[["elapsed"]]
  } else {
    median(replicate(5, system.time(fit())[["elapsed"]]))
  }
  result <- list(seconds = seconds, irr = irr(first))
}
write_json(result, output, auto_unbox = TRUE, digits = NA)
