package differential

// SecuredDeliberates lists the ways in which Millrace is meant to differ that show only with SASL and ACLs.
var SecuredDeliberates = []Deliberate{}
