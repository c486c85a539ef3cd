# Rscript peers.R JOB RATINGS.csv OUTPUT [MODEL]: times lme4 or clmm, or writes a brms model and its data.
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
  ordinal = score ~ 1 + (1 | item) + (1 | rater) + (1 | panel)
)
formula <- formulas[[args[4]]]

if (job == "brms") {
  family <- if (args[4] == "ordinal") brms::cumulative("probit") else gaussian()
  result <- list(
    code = as.character(brms::stancode(formula, ratings, family)),
    data = unclass(brms::standata(formula, ratings, family))
  )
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
