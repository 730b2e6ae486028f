package probe

func (s *survey) generatorSteps() []step { return nil }
