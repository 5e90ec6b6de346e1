package secret

func In(texts ...string) *Set { return FromVariables(texts...) }
