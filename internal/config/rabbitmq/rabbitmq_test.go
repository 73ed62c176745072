package rabbitmq_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weftmq/weft/internal/auth"
	"github.com/weftmq/weft/internal/config"
	"github.com/weftmq/weft/internal/config/rabbitmq"
	"github.com/weftmq/weft/internal/config/source"
	"github.com/weftmq/weft/internal/testcert"
	"github.com/weftmq/weft/internal/testkit"
)

var must = testkit.Must

func write(t *testing.T, name, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o700))
	must(t, os.WriteFile(name, []byte(text), 0o600))
}

// enter moves to a new directory that holds cert.pem and key.pem.
func enter(t *testing.T) {
	t.Chdir(t.TempDir())
	files := testcert.New(t)
	must(t, os.Rename(files.Cert, "cert.pem"))
	must(t, os.Rename(files.Key, "key.pem"))
}

func read(t *testing.T, text string) *config.Report {
	write(t, "rabbitmq.conf", text)
	return source.Read("rabbitmq.conf", config.Default(), source.Options{})
}

// describe puts what a test may look for on one line.
func describe(c config.Config) string {
	text := fmt.Sprintf("http=%s;", c.Listen.HTTP)
	for _, l := range c.AllListeners() {
		text += fmt.Sprintf(" %s=%s", l.Name, l.Address)
		if t := l.TLS; t != nil {
			text += fmt.Sprintf("(ca=%v optional=%v only13=%v %s)", t.CAPEM != "", t.OptionalClientCert, t.Only13, t.CipherSuites)
		}
	}
	text += fmt.Sprintf("; vhosts=%v users=%d", c.VHosts, len(c.Users))
	for _, u := range c.Users {
		text += fmt.Sprintf(" %s:%s%v local=%v %v", u.Name, u.Password, u.Tags, u.LoopbackOnly, u.Permissions)
	}
	return text + fmt.Sprintf(" %+v %+v %+v %+v", c.Catalog, c.Limits, c.Log, c.MQTT)
}

const certificate = "ssl_options.certfile = cert.pem\nssl_options.keyfile = key.pem\n"

var translations = []struct{ text, want string }{
	{"", "http=0.0.0.0:15672; amqp=0.0.0.0:5672; vhosts=[/] users=2 guest:guest[administrator] local=true map[/:{.* .* .*}]"},
	{"\ufefflisteners.tcp.a=::1:5673 # v6\r\n  listeners.tcp.b = 127.0.0.1:5674\r\n", "; amqp=[::1]:5673 amqp-2=127.0.0.1:5674;"},
	{"listeners.tcp.1 = 0.0.0.0:5672\nlisteners.tcp.2 = :::5672", "; amqp=0.0.0.0:5672;"},
	{certificate + "listeners.ssl.default = 5671", "; amqp=0.0.0.0:5672 amqps=0.0.0.0:5671(ca=false optional=false only13=false );"},
	{certificate + "listeners.tcp = none\nlisteners.ssl.1 = 1\nssl_options.cacertfile = cert.pem", "; amqps=0.0.0.0:1(ca=false"},
	{certificate + "listeners.ssl.1 = 1\nssl_options.cacertfile = cert.pem\nssl_options.verify = verify_peer", "(ca=true optional=false"},
	{certificate + "listeners.ssl.1 = 1\nssl_options.cacertfile = cert.pem\nssl_options.verify = verify_peer\nssl_options.fail_if_no_peer_cert = false", "(ca=true optional=true"},
	{certificate + "listeners.ssl.1 = 1\nssl_options.versions.1 = tlsv1.3", "only13=true"},
	{certificate + "listeners.ssl.1 = 1\nssl_options.ciphers.1 = ECDHE-RSA-AES256-GCM-SHA384\nssl_options.ciphers.2 = RC4-MD5", " TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384)"},
	{"management.ssl.certfile = cert.pem\nmanagement.ssl.keyfile = key.pem", "http=; https=0.0.0.0:15671(ca=false"},
	{certificate + "management.listener.port = 9\nmanagement.listener.ssl = true", "http=; management=0.0.0.0:9(ca=false"},
	{"management.tcp.ip = 127.0.0.1\nstomp.listeners.tcp.1 = 7\nweb_stomp.tcp.port = 8", "http=127.0.0.1:15672; amqp=0.0.0.0:5672 stomp=0.0.0.0:7 websocket=0.0.0.0:8;"},
	{"default_user = ann\ndefault_pass = 'a#b=c' # why\ndefault_vhost = v\ndefault_permissions.read = ^r\ndefault_user_tags.monitoring = true", "vhosts=[v] users=1 ann:a#b=c[monitoring] local=false map[v:{.* .* ^r}]"},
	{"loopback_users = none\nanonymous_login_user = none", "users=1 guest:guest[administrator] local=false"},
	{"auth_mechanisms.1 = EXTERNAL\nauth_mechanisms.2 = PLAIN", "users=1 guest:guest"},
	{"loopback_users.guest = none", "local=false"},
	{"management.tcp.port = 15672\nmanagement.listener.port = 15672", "http=0.0.0.0:15672; amqp=0.0.0.0:5672;"},
	{"cluster_formation.peer_discovery_backend = classic_config\ncluster_formation.classic_config.nodes.1 = rabbit@a", "users=2"},
	{"default_queue_type = rabbit_quorum_queue\ndisk_free_limit.relative = 0", "DefaultQueueType:quorum"},
	{"loopback_users.guest = false\nloopback_users.a\\.b = true", "LoopbackUsers:[a.b]"},
	{"load_definitions = d\ndefinitions.skip_if_unchanged = true\ndefault_user = ann", "vhosts=[] users=0 {Definitions:[d] SkipUnchanged:true"},
	{"definitions.import_backend = local_filesystem\ndefinitions.local.path = /d", "Definitions:[/d]"},
	{"cluster_name = a\ncluster_name = b\ndefault_queue_type = quorum", "ClusterName:b DefaultQueueType:quorum"},
	{"vm_memory_high_watermark.relative = 0.5\nvm_memory_high_watermark.absolute = 2Gi\ndisk_free_limit.absolute = 1GB", "MemoryBytes:2147483648 FreeDiskBytes:1000000000"},
	{"total_memory_available_override_value = 4GiB\nvm_memory_high_watermark.relative = 0.25\ndisk_free_limit.relative = 1.5", "MemoryBytes:1073741824 FreeDiskBytes:6442450944"},
	{"max_message_size = 4096\nconnection_max = 10\nheartbeat = 30", "MessageBytes:4096 OutboxBytes:0 Connections:10 Heartbeat:30s"},
	{"heartbeat = 0\nframe_max = 8192\nchannel_max = 5\nconsumer_timeout = 31622400000", "Heartbeat:-1ns FrameBytes:8192 Channels:5 ConsumerTimeout:8784h0m0s"},
	{"frame_max = 0\nchannel_max = 0\nconsumer_timeout = undefined", "FrameBytes:16777216 Channels:65535 ConsumerTimeout:0s"},
	{"mqtt.allow_anonymous = true", " mqtt=0.0.0.0:1883;"},
	{"mqtt.listeners.tcp = none\nweb_mqtt.tcp.port = 8", "; amqp=0.0.0.0:5672 web-mqtt=0.0.0.0:8;"},
	{certificate + "mqtt.listeners.tcp = none\nmqtt.listeners.ssl.default = 8883", "=0.0.0.0:8883(ca=false"},
	{"mqtt.vhost = /\nmqtt.allow_anonymous = false\nmqtt.prefetch = 10", "{VHost:/ NoAnonymous:true CertificateLogin: InFlight:10 Sessions:0 SessionExpiry:24h0m0s"},
	{"mqtt.ssl_cert_login = true\nssl_cert_login_from = common_name\nmqtt.subscription_ttl = 60000", "CertificateLogin:common_name InFlight:0 Sessions:0 SessionExpiry:1m0s"},
	{"mqtt.max_session_expiry_interval_seconds = infinity", "SessionExpiry:0s"},
	{"log.console.level = warning\nlog.console.formatter = json", "{Level:WARN JSON:true}"},
}

func TestSettingsAreTranslatedAndConvert(t *testing.T) {
	enter(t)
	for _, tc := range translations {
		report := read(t, tc.text)
		if got := describe(report.Config); report.Err() != nil || !strings.Contains(got, tc.want) {
			t.Errorf("%q gives %v\n%s\nwant %s", tc.text, report.Err(), got, tc.want)
			continue
		}
		written, err := config.Write(report.Config, nil)
		must(t, err)
		converted, want := config.Parse("weft.toml", []byte(written.Text), config.Default()), report.Config
		for i, u := range converted.Config.Users {
			if i < len(want.Users) && auth.Matches(u.PasswordHash, want.Users[i].Password) {
				want.Users[i].Password, want.Users[i].PasswordHash = "", u.PasswordHash
			}
		}
		for i, path := range want.Catalog.Definitions {
			want.Catalog.Definitions[i], _ = filepath.Abs(path)
		}
		if converted.Err() != nil || !reflect.DeepEqual(converted.Config, want) {
			t.Errorf("%q converts to\n%s\n%v\ngot  %+v\nwant %+v", tc.text, written.Text, converted.Err(), converted.Config, want)
		}
	}
}

func TestEachOtherSettingIsNamedWithItsLine(t *testing.T) {
	enter(t)
	for line, want := range map[string]config.Verdict{
		"auth_backends.1 = internal": config.Meaningless, "auth_backends.1 = ldap": config.Refused, "auth_backends.1 = internal.x": config.Refused,
		"auth_mechanisms.1 = PLAIN": config.Meaningless, "auth_mechanisms.1 = EXTERNAL": config.Refused,
		"ssl_cert_login_from = common_name": config.Unsupported, "auth_ldap.servers.1 = s3cret": config.Meaningless, "amqp1_0.default_vhost = /": config.Unsupported,
		"default_limits.vhosts.1.max_queues = 1": config.Unsupported, "credential_validator.validation_backend = x": config.Refused,
		"amqp_client.ssl_options.cacertfile = x": config.Refused, "amqp_client.ssl_options.depth = 2": config.Unsupported,
		"proxy_protocol = false": config.Meaningless, "proxy_protocol = true": config.Refused,
		"ssl_options.crl_check = peer": config.Refused, "ssl_options.certfile = x": config.Meaningless,
		"management.disable_basic_auth = true": config.Refused, "management.rates_mode = none": config.Meaningless,
		"cluster_formation.peer_discovery_backend = k8s": config.Refused, "cluster_partition_handling = autoheal": config.Meaningless,
		"vhost_max = 8": config.Unsupported, "mqtt.exchange = devices": config.Refused, "mqtt.exchange = amq.topic": config.Meaningless,
		"listners.tcp.1 = 1": config.Refused, "Heartbeat = 1": config.Refused, "heartbeat = s3cret": config.Refused, "heartbeat =": config.Refused,
		"listeners.tcp.1 = s3cret:1": config.Refused, "listeners.tcp.1 = 15672": config.Refused, "listeners.ssl.1 = 1": config.Refused,
		"disk_free_limit.absolute = 1,5GB": config.Refused, "vm_memory_high_watermark.relative = 60": config.Refused,
		"default_pass = encrypted:s3cret": config.Refused, "default_pass = s3cret#1": config.Translated, `default_pass = "s3cret"`: config.Risky,
		"default_pass = 's3cret": config.Refused, "default_pass s3cret": config.Refused, "default_pass = $(WEFT_TEST_UNSET)": config.Refused,
		"definitions.import_backend = https": config.Refused, "include none.conf": config.Refused, "[{rabbit, []}].": config.Refused,
	} {
		found := read(t, "# first\n"+line).Findings
		if len(found) != 1 || found[0].Line != 2 || found[0].Verdict != want || strings.Contains(found[0].String(), "s3cret") {
			t.Errorf("%s: got %v, want one that is %s", line, found, want)
		}
	}
}

func TestAFileForSeveralNodesIsRefused(t *testing.T) {
	enter(t)
	refusals := read(t, "cluster_formation.classic_config.nodes.1 = rabbit@a\ncluster_formation.classic_config.nodes.2 = rabbit@b").Refusals()
	if len(refusals) != 1 || refusals[0].Line != 2 {
		t.Errorf("got %v", refusals)
	}
}

func TestVariablesIncludesAndNeighbouringFiles(t *testing.T) {
	enter(t)
	t.Setenv("WEFT_TEST_WORD", "s3cret")
	t.Setenv("RABBITMQ_DEFAULT_VHOST", "v")
	write(t, "name.txt", "ann\n")
	write(t, "more/a.conf", "include ../rabbitmq.conf\nheartbeat = 5\ncluster_name = $(default_user)-$(SITE)")
	write(t, "conf.d/10.conf", "heartbeat = 7")
	write(t, "advanced.config", "%% nothing\n[\n].")
	write(t, "rabbitmq.conf", "default_user = $(<name.txt)\ndefault_pass = $(WEFT_TEST_WORD)\ninclude more/*.conf")
	options := source.Options{Variables: map[string]string{"SITE": "eu"}}
	report := source.Read("rabbitmq.conf", config.Default(), options)
	must(t, report.Err())
	for _, want := range []string{"vhosts=[v] users=1 ann:s3cret", "ClusterName:ann-eu", "Heartbeat:7s"} {
		if got := describe(report.Config); !strings.Contains(got, want) || strings.Contains(fmt.Sprint(report.Variables, report.Findings), "s3cret") {
			t.Errorf("got %s, %v; want %s", got, report.Variables, want)
		}
	}
	if got := describe(source.Read("conf.d", config.Default(), options).Config); !strings.Contains(got, "Heartbeat:7s") {
		t.Errorf("a directory gives %s", got)
	}
	write(t, "conf.d/20.conf", "consumer_timeout = 60000")
	write(t, "advanced.config", "[ % no timeout\n  {rabbit, [{consumer_timeout, undefined}]}\n].\n")
	if report := source.Read("rabbitmq.conf", config.Default(), options); report.Err() != nil || report.Config.Limits.ConsumerTimeout != 0 {
		t.Errorf("with the timeout turned off, got %v, %v", report.Config.Limits.ConsumerTimeout, report.Err())
	}
	write(t, "advanced.config", "[{rabbit, [{auth_backends, [ldap]}]}].")
	if err := source.Read("rabbitmq.conf", config.Default(), options).Err(); err == nil || !strings.HasPrefix(err.Error(), "advanced.config") {
		t.Errorf("with an advanced.config, got %v", err)
	}
}

func TestAFileIsToldByItsNameOrItsContent(t *testing.T) {
	enter(t)
	for _, tc := range []struct {
		name, text string
		want       config.Format
	}{
		{"site.conf", "heartbeat = 5", config.RabbitMQ}, {"site", "listeners.tcp.default = 1", config.RabbitMQ},
		{"weft.conf", "name = 'a'", ""}, {"weft.conf", `nmae = "a"`, ""}, {"weft.toml", "listeners.tcp.default = 1", ""},
		{"export", "\ufeff {}", config.Definitions}, {"a.JSON", "", config.Definitions},
	} {
		write(t, tc.name, tc.text)
		if got := source.Read(tc.name, config.Default(), source.Options{}).Format; got != tc.want {
			t.Errorf("%s with %q is taken for %q", tc.name, tc.text, got)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, tc := range translations {
		f.Add(tc.text)
	}
	path := filepath.Join(f.TempDir(), "fuzz.conf")
	f.Fuzz(func(t *testing.T, text string) {
		if slices.ContainsFunc([]string{"/", ".."}, func(way string) bool { return strings.Contains(text, way) }) {
			t.Skip("it could name a file outside the directory")
		}
		report := rabbitmq.Read(path, []byte(text), config.Default(), rabbitmq.Options{})
		if _, err := auth.New(report.Config.Users); report.Err() == nil && err != nil {
			t.Errorf("an accepted file has unusable users: %v", err)
		}
	})
}
