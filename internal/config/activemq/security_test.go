package activemq

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/config/javaconf"
	"github.com/weftmq/weft/internal/testcert"
)

const (
	withFiles = propertiesModule + ` %s
		org.apache.activemq.jaas.properties.user="users.properties" // A comment.
		org.apache.activemq.jaas.properties.group = "groups.properties";`
	withGuest = guestModule + ` sufficient org.apache.activemq.jaas.guest.user=visitor %s;`
)

func TestJAASRealms(t *testing.T) {
	files := fmt.Sprintf(withFiles, "sufficient")
	for _, tc := range []struct {
		name, modules string
		logins        string // Who ann with her password, ann with another, and a client with nothing become.
		refusal       string
	}{
		{name: "read users from files", modules: fmt.Sprintf(withFiles, "required"), logins: "ann - -"},
		{name: "fall back to a guest", modules: files + fmt.Sprintf(withGuest, ""), logins: "ann visitor visitor"},
		{name: "keep the guest for those without a password", modules: fmt.Sprintf(withGuest, "credentialsInvalidate=true") + files, logins: "ann - visitor"},
		{name: "refuse a guest behind a required module", modules: fmt.Sprintf(withFiles, "required") + fmt.Sprintf(withGuest, ""), refusal: "login.config:3: realm: Weft supports one module"},
		{name: "refuse another module", modules: "a.LDAPLoginModule required;", refusal: "login.config:3: a.LDAPLoginModule"},
		{name: "refuse an unknown option", modules: fmt.Sprintf(withFiles, "required digest=md5"), refusal: "PropertiesLoginModule digest"},
		{name: "refuse a missing file", modules: propertiesModule + " required;", refusal: "no such file"},
		{name: "refuse a missing semicolon", modules: guestModule + " required", refusal: "login.config:4: expected ;"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			files := inBroker("", `<plugins><jaasAuthenticationPlugin configuration="realm"/><authorizationPlugin><map><authorizationMap><authorizationEntries>
				<authorizationEntry topic=">" read="admins"/></authorizationEntries></authorizationMap></map></authorizationPlugin></plugins>`)
			files["login.config"] = "/* Two\r\nrealms. */ other { a.B optional; };\r\nrealm { " + tc.modules + "\r\n};"
			files["users.properties"], files["groups.properties"] = "ann=secret\nbob=other", "admins = bob, ann"
			report := load(t, t.TempDir(), files, nil, nil)
			if tc.refusal != "" {
				if err := report.Err(); err == nil || !strings.Contains(err.Error(), tc.refusal) {
					t.Errorf("got %v, want %q", err, tc.refusal)
				}
				return
			}
			must(t, report.Err())
			users, err := auth.New(report.Config.Users)
			must(t, err)
			var names []string
			for _, login := range [][2]string{{"ann", "secret"}, {"ann", "wrong"}, {}} {
				user, err := users.Login(login[0], login[1], nil)
				if err != nil {
					names = append(names, "-")
				} else if names = append(names, user.Name()); user.HasTag(auth.TagLink) != (user.Name() == "ann") {
					t.Errorf("only admins may link, and %s has it otherwise", user.Name())
				}
			}
			if got := strings.Join(names, " "); got != tc.logins {
				t.Errorf("the logins gave %q, want %q", got, tc.logins)
			}
			checkConverted(t, report.Config)
		})
	}
}

func TestWithoutAuthenticationAnyoneMayLink(t *testing.T) {
	users, err := auth.New(load(t, t.TempDir(), inBroker("", ""), nil, nil).Config.Users)
	must(t, err)
	if user, err := users.Login("whoever", "whatever", nil); err != nil || !user.HasTag(auth.TagLink) {
		t.Errorf("Login() = %+v, %v", user, err)
	}
}

func TestTLSFromAnSSLContext(t *testing.T) {
	dir := t.TempDir()
	testcert.New(t).WriteStores(t, dir)
	context := `<sslContext><sslContext keyStore="file:${activemq.conf}/key.jks" keyStorePassword="${word}" trustStore="trust.p12" trustStorePassword="${word}"/></sslContext>`
	body := listening("stomp+nio+ssl://h:1") + listening("ssl://h:2?transport.needClientAuth=true&amp;transport.enabledProtocols=TLSv1.3") +
		linking(`uri="static:(ssl://a:1?socket.verifyHostName=false&amp;socket.enabledCipherSuites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256)"`, "")
	report := load(t, dir, inBroker("", context+body), map[string]string{"word": testcert.StorePassword}, nil)
	must(t, report.Err())
	open, strict, link := report.Config.Listeners[0].TLS, report.Config.Listeners[1].TLS, report.Config.Links[0].TLS
	if open.KeyPEM == "" || open.CAPEM != "" || open.Only13 || strict.CAPEM != open.CertPEM || !strict.Only13 ||
		link.KeyPEM != open.KeyPEM || link.CAPEM != open.CertPEM || !link.AnyName || link.CipherSuites == "" {
		t.Errorf("got %+v\n%+v\n%+v", open, strict, link)
	}
	checkConverted(t, report.Config)

	java := map[string]string{"javax.net.ssl.keyStore": "key.p12", "javax.net.ssl.keyStorePassword": testcert.StorePassword}
	must(t, load(t, dir, inBroker("", listening("wss://h:1")), java, nil).Err())
	for want, report := range map[string]error{
		"needs an sslContext with a trustStore": load(t, dir, inBroker("", body), java, nil).Err(),
		":3: sslContext keyStore":               load(t, dir, inBroker("", context+body), map[string]string{"word": "hunter2"}, nil).Err(),
	} {
		if report == nil || !strings.Contains(report.Error(), want) || strings.Contains(report.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no password", report, want)
		}
	}
}

func FuzzParseLoginConfig(f *testing.F) {
	f.Add("a { " + fmt.Sprintf(withFiles, "required") + " /* b */ };")
	f.Fuzz(func(t *testing.T, text string) {
		_, line, _ := javaconf.ParseLoginConfig(text)
		if lines := 1 + strings.Count(text, "\n") + strings.Count(text, "\r") - strings.Count(text, "\r\n"); line < 1 || line > lines {
			t.Errorf("line %d of %d", line, lines)
		}
	})
}
