  // Parts that share few raters or none, each with its own mean merit. See bayesirr/data/parts.py.
  int<lower=0> n_parts;                    // 0 if the design is well linked
  int<lower=0> n_divided;                  // panels that have parts
  array[n_divided + 1] int part_start;     // where each such panel's parts start
  vector<lower=0>[n_parts] part_size;      // items in each part
