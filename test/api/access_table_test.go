package api

// who is a set of the users below.
type who uint16

// A member has all permissions in the virtual host "sealed", and an outsider has none.
const (
	stranger  who = 1 << iota // Gives no credentials.
	untagged                  // A member, whose tags are not for the API.
	manager                   // Owns the connection that the routes name.
	colleague                 // Another member with the tag management.
	powerless                 // Likewise, but each of its permissions is empty.
	policymaker
	monitor
	admin
	outsideManager
	outsidePolicymaker
	outsideMonitor
	outsideAdmin

	anyone       = outsideAdmin<<1 - 1
	tagged       = anyone &^ (stranger | untagged)
	admins       = admin | outsideAdmin
	monitors     = admins | monitor | outsideMonitor
	empowered    = manager | colleague | policymaker | monitor | admin
	members      = empowered | powerless | outsideAdmin
	policymakers = admins | policymaker
)

var users = []struct {
	who        who
	name, tags string
}{
	{stranger, "", ""}, {untagged, "untagged", "impersonator,link"},
	{manager, "manager", "management"}, {colleague, "colleague", "management"}, {powerless, "powerless", "management"},
	{policymaker, "policymaker", "policymaker"}, {monitor, "monitor", "monitoring"}, {admin, "admin", "administrator"},
	{outsideManager, "outside-manager", "management"}, {outsidePolicymaker, "outside-policymaker", "policymaker"},
	{outsideMonitor, "outside-monitor", "monitoring"}, {outsideAdmin, "outside-admin", "administrator"},
}

// access is who may call one route.
type access struct {
	pattern string
	allowed who // All others get 401.
	excused who // But these get 400 or 404.
	sees    who // If set, only these of them find "sealed" in the reply.
	status  int // For those allowed. Zero is any success.
	body    string
	before  string // A call that makes what the route is to delete.
	// onRabbitMQ is who RabbitMQ 4.2 allows, where it allows more than its later versions do.
	onRabbitMQ who
}

const (
	policyBody   = `{"pattern":"^none$","definition":{"max-length":1}}`
	upstreamBody = `{"value":{"uri":"amqp:///source"}}`
	shovelBody   = `{"value":{"src-uri":"amqp:///sealed","src-queue":"from","dest-uri":"amqp:///sealed","dest-queue":"to"}}`
	topicBody    = `{"exchange":"amq.topic","write":"a","read":"a"}`
	keyBody      = `{"routing_key":"k"}`
)

// parts holds what stands for each part of a pattern. The rest are known only at run time.
var parts = []string{
	"vhost-limits/{vhost}/{name}", "vhost-limits/sealed/max-queues", "user-limits/{user}/{name}", "user-limits/subject/max-channels",
	"DELETE vhosts/{vhost}/deletion", "DELETE vhosts/sealed/deletion", "DELETE vhosts/{vhost}", "DELETE vhosts/doomed",
	"DELETE users/{user}", "DELETE users/doomed", "username/{user}", "username/manager",
	"{vhost}", "sealed", "{user}", "subject", "{name}", "thing", "{queue}", "q", "{exchange}", "x", "{source}", "amq.direct",
	"{properties}", "k", "{topics}", "amq.topic", "{component}", "federation-upstream", "{password}", "word",
	"{pattern}", "q", "{within}", "1", "{unit}", "days", "{protocols}", "amqp", "{stream}", "log", "{group}", "readers",
}

// table runs in order: a row may read what an earlier one made.
var table = []access{
	{pattern: "GET overview", allowed: tagged},
	{pattern: "GET version", allowed: anyone},
	{pattern: "GET whoami", allowed: tagged},
	{pattern: "GET cluster-name", allowed: tagged},
	{pattern: "PUT cluster-name", allowed: admins, body: `{"name":"renamed"}`},
	{pattern: "GET nodes", allowed: monitors},
	{pattern: "GET nodes/{node}", allowed: monitors},
	{pattern: "GET extensions", allowed: tagged},
	{pattern: "GET feature-flags", allowed: tagged},
	{pattern: "PUT feature-flags/{name}/enable", allowed: admins, status: 400, body: "{}"},
	{pattern: "GET deprecated-features", allowed: tagged},
	{pattern: "GET deprecated-features/used", allowed: tagged},
	{pattern: "POST rebalance/queues", allowed: admins},
	{pattern: "GET auth", allowed: anyone},
	{pattern: "GET auth/hash_password/{password}", allowed: admins},

	{pattern: "GET aliveness-test/{vhost}", allowed: members &^ outsideAdmin},
	{pattern: "GET healthchecks/node", allowed: tagged},
	{pattern: "GET healthchecks/node/{node}", allowed: tagged},
	{pattern: "GET health/checks/alarms", allowed: tagged},
	{pattern: "GET health/checks/local-alarms", allowed: tagged},
	{pattern: "GET health/checks/certificate-expiration/{within}/{unit}", allowed: tagged},
	{pattern: "GET health/checks/port-listener/{port}", allowed: tagged},
	{pattern: "GET health/checks/protocol-listener/{protocols}", allowed: tagged},
	{pattern: "GET health/checks/virtual-hosts", allowed: tagged},
	{pattern: "GET health/checks/node-is-quorum-critical", allowed: tagged},
	{pattern: "GET health/checks/quorum-queues-without-elected-leaders/all-vhosts", allowed: tagged},
	{pattern: "GET health/checks/quorum-queues-without-elected-leaders/all-vhosts/pattern/{pattern}", allowed: tagged},
	{pattern: "GET health/checks/quorum-queues-without-elected-leaders/vhost/{vhost}", allowed: tagged},
	{pattern: "GET health/checks/quorum-queues-without-elected-leaders/vhost/{vhost}/pattern/{pattern}", allowed: tagged},
	{pattern: "GET health/checks/metadata-store/initialized", allowed: tagged},
	{pattern: "GET health/checks/metadata-store/initialized/with-data", allowed: tagged},
	{pattern: "GET health/checks/is-in-service", allowed: anyone},
	{pattern: "GET health/checks/below-node-connection-limit", allowed: anyone},
	{pattern: "GET health/checks/ready-to-serve-clients", allowed: anyone},

	{pattern: "GET definitions", allowed: admins},
	{pattern: "POST definitions", allowed: admins, body: `{"vhosts":[{"name":"imported"}]}`},
	{pattern: "GET definitions/{vhost}", allowed: admins},
	{pattern: "POST definitions/{vhost}", allowed: admins, body: `{"queues":[{"name":"imported","durable":true,"auto_delete":false,"arguments":{}}]}`},
	{pattern: "GET all-configuration", allowed: admins},
	{pattern: "POST all-configuration", allowed: admins, body: `{"vhosts":[{"name":"imported-too"}]}`},

	{pattern: "GET vhosts", allowed: tagged, sees: members | monitors},
	{pattern: "GET vhosts/{vhost}", allowed: admins},
	{pattern: "PUT vhosts/{vhost}", allowed: admins, body: `{"description":"changed"}`},
	{pattern: "DELETE vhosts/{vhost}", allowed: admins, before: "PUT vhosts/doomed"},
	{pattern: "POST vhosts/{vhost}/deletion/protection", allowed: admins},
	{pattern: "DELETE vhosts/{vhost}/deletion/protection", allowed: admins},
	{pattern: "POST vhosts/{vhost}/start/{node}", allowed: admins},
	{pattern: "PUT vhost-limits/{vhost}/{name}", allowed: admins, body: `{"value":100}`},
	{pattern: "GET vhost-limits", allowed: tagged, sees: members | monitors},
	{pattern: "GET vhost-limits/{vhost}", allowed: members | monitors},
	{pattern: "DELETE vhost-limits/{vhost}/{name}", allowed: admins},

	{pattern: "PUT users/{user}", allowed: admins, body: `{"password":"word","tags":""}`},
	{pattern: "GET users", allowed: admins},
	{pattern: "GET users/without-permissions", allowed: admins},
	{pattern: "GET users/{user}", allowed: admins},
	{pattern: "DELETE users/{user}", allowed: admins, before: `PUT users/doomed {"password":"word","tags":""}`},
	{pattern: "POST users/bulk-delete", allowed: admins, before: `PUT users/doomed {"password":"word","tags":""}`, body: `{"users":["doomed"]}`},
	{pattern: "PUT user-limits/{user}/{name}", allowed: admins, body: `{"value":100}`},
	{pattern: "GET user-limits", allowed: tagged},
	{pattern: "GET user-limits/{user}", allowed: tagged},
	{pattern: "DELETE user-limits/{user}/{name}", allowed: admins},

	{pattern: "PUT permissions/{vhost}/{user}", allowed: admins, body: everything},
	{pattern: "PUT topic-permissions/{vhost}/{user}", allowed: admins, body: topicBody},
	{pattern: "GET permissions", allowed: admins},
	{pattern: "GET permissions/{vhost}/{user}", allowed: admins},
	{pattern: "GET users/{user}/permissions", allowed: admins},
	{pattern: "GET vhosts/{vhost}/permissions", allowed: admins},
	{pattern: "GET topic-permissions", allowed: admins},
	{pattern: "GET topic-permissions/{vhost}/{user}", allowed: admins},
	{pattern: "GET topic-permissions/{vhost}/{user}/{topics}", allowed: admins},
	{pattern: "GET users/{user}/topic-permissions", allowed: admins},
	{pattern: "GET vhosts/{vhost}/topic-permissions", allowed: admins},
	{pattern: "DELETE topic-permissions/{vhost}/{user}", allowed: admins, before: "PUT topic-permissions/sealed/subject " + topicBody},
	{pattern: "DELETE topic-permissions/{vhost}/{user}/{topics}", allowed: admins, before: "PUT topic-permissions/sealed/subject " + topicBody},
	{pattern: "DELETE permissions/{vhost}/{user}", allowed: admins, before: "PUT permissions/sealed/subject" + everything},

	{pattern: "GET connections", allowed: tagged, sees: monitors | manager},
	{pattern: "GET vhosts/{vhost}/connections", allowed: members, sees: monitors | manager},
	{pattern: "GET connections/username/{user}", allowed: monitors | manager, sees: monitors | manager},
	{pattern: "GET connections/{connection}", allowed: monitors | manager},
	{pattern: "GET connections/{connection}/channels", allowed: monitors | manager},
	{pattern: "GET channels", allowed: tagged, sees: monitors | manager},
	{pattern: "GET vhosts/{vhost}/channels", allowed: members, sees: monitors | manager},
	{pattern: "GET channels/{channel}", allowed: monitors | manager},
	{pattern: "GET consumers", allowed: tagged, sees: monitors | manager},
	{pattern: "GET consumers/{vhost}", allowed: tagged, sees: monitors | manager},
	{pattern: "DELETE connections/{connection}", allowed: admins | manager},
	{pattern: "DELETE connections/username/{user}", allowed: admins | manager},

	{pattern: "PUT exchanges/{vhost}/{exchange}", allowed: empowered, body: `{"type":"direct","durable":true}`},
	{pattern: "PUT queues/{vhost}/{queue}", allowed: empowered, body: `{"durable":true}`},
	{pattern: "POST bindings/{vhost}/e/{source}/q/{queue}", allowed: empowered, body: keyBody},
	{pattern: "POST bindings/{vhost}/e/{source}/e/{exchange}", allowed: empowered, body: keyBody},
	{pattern: "GET exchanges", allowed: tagged, sees: members},
	{pattern: "GET exchanges/{vhost}", allowed: members},
	{pattern: "GET exchanges/{vhost}/{exchange}", allowed: members},
	{pattern: "GET exchanges/{vhost}/{source}/bindings/source", allowed: members},
	{pattern: "GET exchanges/{vhost}/{exchange}/bindings/destination", allowed: members},
	{pattern: "GET queues", allowed: tagged, sees: members},
	{pattern: "GET queues/detailed", allowed: tagged, sees: members},
	{pattern: "GET queues/{vhost}", allowed: members},
	{pattern: "GET queues/{vhost}/{queue}", allowed: members},
	{pattern: "GET queues/{vhost}/{queue}/bindings", allowed: members},
	{pattern: "GET bindings", allowed: tagged, sees: members},
	{pattern: "GET bindings/{vhost}", allowed: members},
	{pattern: "GET bindings/{vhost}/e/{source}/q/{queue}", allowed: members},
	{pattern: "GET bindings/{vhost}/e/{source}/e/{exchange}", allowed: members},
	{pattern: "GET bindings/{vhost}/e/{source}/q/{queue}/{properties}", allowed: members},
	{pattern: "GET bindings/{vhost}/e/{source}/e/{exchange}/{properties}", allowed: members},
	{pattern: "POST exchanges/{vhost}/{exchange}/publish", allowed: empowered, excused: powerless, before: `POST bindings/sealed/e/x/q/q ` + keyBody,
		body: `{"routing_key":"k","properties":{},"payload":"m","payload_encoding":"string"}`},
	{pattern: "POST queues/{vhost}/{queue}/get", allowed: empowered, body: `{"count":1,"ackmode":"reject_requeue_true","encoding":"auto"}`},
	{pattern: "POST queues/{vhost}/{queue}/actions", allowed: admins, status: 400, body: `{"action":"sync"}`},
	{pattern: "DELETE queues/{vhost}/{queue}/contents", allowed: empowered},
	{pattern: "DELETE bindings/{vhost}/e/{source}/q/{queue}/{properties}", allowed: empowered, before: "POST bindings/sealed/e/amq.direct/q/q " + keyBody},
	{pattern: "DELETE bindings/{vhost}/e/{source}/e/{exchange}/{properties}", allowed: empowered, before: "POST bindings/sealed/e/amq.direct/e/x " + keyBody},
	{pattern: "DELETE exchanges/{vhost}/{exchange}", allowed: empowered, before: `PUT exchanges/sealed/x {"type":"direct","durable":true}`},
	{pattern: "DELETE queues/{vhost}/{queue}", allowed: empowered, before: `PUT queues/sealed/q {"durable":true}`},

	{pattern: "PUT policies/{vhost}/{name}", allowed: policymakers, body: policyBody},
	{pattern: "GET policies", allowed: tagged, sees: members},
	{pattern: "GET policies/{vhost}", allowed: members},
	{pattern: "GET policies/{vhost}/{name}", allowed: policymakers},
	{pattern: "DELETE policies/{vhost}/{name}", allowed: policymakers, before: "PUT policies/sealed/thing " + policyBody},
	{pattern: "PUT operator-policies/{vhost}/{name}", allowed: admins, body: policyBody},
	{pattern: "GET operator-policies", allowed: tagged, sees: members},
	{pattern: "GET operator-policies/{vhost}", allowed: members},
	{pattern: "GET operator-policies/{vhost}/{name}", allowed: admins},
	{pattern: "DELETE operator-policies/{vhost}/{name}", allowed: admins, before: "PUT operator-policies/sealed/thing " + policyBody},

	{pattern: "PUT parameters/{component}/{vhost}/{name}", allowed: policymakers, body: `{"value":{"uri":"amqp://127.0.0.1:{port}/sealed"}}`},
	{pattern: "GET parameters", allowed: policymakers | outsidePolicymaker, sees: policymakers},
	{pattern: "GET parameters/{component}", allowed: policymakers | outsidePolicymaker, sees: policymakers},
	{pattern: "GET parameters/{component}/{vhost}", allowed: policymakers},
	{pattern: "GET parameters/{component}/{vhost}/{name}", allowed: policymakers},
	{pattern: "DELETE parameters/{component}/{vhost}/{name}", allowed: policymakers, before: "PUT parameters/federation-upstream/sealed/thing " + upstreamBody},
	{pattern: "PUT global-parameters/{name}", allowed: policymakers | outsidePolicymaker, body: `{"value":1}`},
	{pattern: "GET global-parameters", allowed: policymakers | outsidePolicymaker},
	{pattern: "GET global-parameters/{name}", allowed: policymakers | outsidePolicymaker},
	{pattern: "DELETE global-parameters/{name}", allowed: policymakers | outsidePolicymaker, before: `PUT global-parameters/thing {"value":1}`},

	{pattern: "GET federation-links", allowed: monitors, sees: admins | monitor},
	{pattern: "GET federation-links/{vhost}", allowed: monitors, sees: admins | monitor},
	{pattern: "GET federation-links/state/down", allowed: monitors},
	{pattern: "GET federation-links/{vhost}/state/down", allowed: monitors},
	{pattern: "DELETE federation-links/vhost/{vhost}/{id}/{node}/restart", allowed: admins | monitor, excused: outsideMonitor, onRabbitMQ: monitors},
	{pattern: "GET shovels", allowed: monitors, sees: admin | monitor},
	{pattern: "GET shovels/{vhost}", allowed: monitors, sees: admin | monitor},
	{pattern: "GET shovels/vhost/{vhost}/{name}", allowed: admin | monitor, excused: outsideAdmin | outsideMonitor},
	{pattern: "DELETE shovels/vhost/{vhost}/{name}/restart", allowed: admin | monitor, excused: outsideAdmin | outsideMonitor},
	{pattern: "DELETE shovels/vhost/{vhost}/{name}", allowed: admins, onRabbitMQ: monitors, before: "PUT parameters/shovel/sealed/thing " + shovelBody},
}

// ownTable holds the routes that RabbitMQ lacks. A single broker answers 404 to whoever may ask about a cell.
var ownTable = []access{
	{pattern: "GET cell", allowed: monitors, status: 404},
	{pattern: "PUT cell/nodes/{name}", allowed: admins, status: 404, body: `{"address":"127.0.0.1:1"}`},
	{pattern: "DELETE cell/nodes/{name}", allowed: admins, status: 404},
	{pattern: "POST cell/transfer-leader", allowed: admins, status: 404},
	{pattern: "GET backup", allowed: admins},
	{pattern: "PUT streams/{vhost}/{stream}", allowed: empowered, body: `{"partitions":2}`},
	{pattern: "GET streams", allowed: tagged, sees: members},
	{pattern: "GET streams/{vhost}", allowed: members},
	{pattern: "GET streams/{vhost}/{stream}", allowed: members},
	{pattern: "DELETE streams/{vhost}/{stream}", allowed: empowered, before: `PUT streams/sealed/log {}`},
	{pattern: "GET stream-groups", allowed: tagged},
	{pattern: "GET stream-groups/{vhost}", allowed: members},
	{pattern: "GET stream-groups/{vhost}/{group}", allowed: members, status: 404},
	{pattern: "DELETE stream-groups/{vhost}/{group}", allowed: empowered | powerless, status: 404},
}
