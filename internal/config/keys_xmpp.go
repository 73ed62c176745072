package config

// XMPPOptions is the table [xmpp].
type XMPPOptions struct{}

func readXMPP(*table, *XMPPOptions) {}

func (w *writer) xmpp(XMPPOptions) {}
