package javaconf

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weftmq/weft/internal/config"
)

// LimitVersions applies Java's enabledProtocols. It allows no version that they
// leave out, apart from TLS 1.3. The verdict is empty if there is nothing to say.
func LimitVersions(tls *config.TLS, versions []string) (_ config.Verdict, reason string) {
	tls.Only13 = !slices.Contains(versions, "TLSv1.2")
	switch {
	case tls.Only13 && !slices.Contains(versions, "TLSv1.3"):
		return config.Refused, "Weft speaks only TLSv1.2 and TLSv1.3"
	case !tls.Only13 && (len(versions) != 2 || !slices.Contains(versions, "TLSv1.3")):
		return config.Translated, "Weft speaks TLSv1.2 and TLSv1.3, and nothing older"
	}
	return "", ""
}

// LimitSuites applies Java's enabledCipherSuites, after LimitVersions.
func LimitSuites(tls *config.TLS, names []string) (_ config.Verdict, reason string) {
	known := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, err := config.CipherSuite(name)
		return err != nil
	})
	tls.CipherSuites = strings.Join(known, ",")
	if len(known) == 0 {
		if tls.Only13 = true; !slices.ContainsFunc(names, func(name string) bool { return !strings.Contains(name, "_WITH_") }) {
			return config.Refused, "Weft has none of these suites; it has those with ECDHE, such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"
		}
	}
	return config.Translated, "TLS 1.2 uses " + cmp.Or(tls.CipherSuites, "no suite") + ", and TLS 1.3 all of its own suites"
}
