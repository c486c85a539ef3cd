"""Johnson's ordinal panel model: fitting, ranks, funding, validation and simulation."""
