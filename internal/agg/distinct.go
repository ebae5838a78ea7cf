package agg

func newDistinct(c Config) State { return c.Func.newState(c) }
