package ctl

import "github.com/spf13/pflag"

var (
	featureFlagItems = fields("name state stability provided_by desc doc_url")
	deprecationItems = fields("name deprecation_phase state provided_by desc doc_url")
)

var featureVerbs = []verb{
	{usage: "list_feature_flags [ITEM...]", summary: "List RabbitMQ's feature flags that Weft has", items: featureFlagItems, run: func(c *call) error {
		return c.listChosen(featureFlagItems, "name state", "Listing feature flags ...", "feature-flags")
	}},
	{usage: "enable_feature_flag FLAG", summary: `Check that Weft has a feature; "all" that it has are always enabled`, run: enableFeatureFlag},
	{
		usage: "list_deprecated_features [ITEM...]", summary: "List features that RabbitMQ has given up or means to", items: deprecationItems,
		run: listDeprecatedFeatures, flags: func(f *pflag.FlagSet) { f.Bool("used", false, "list those in use") },
	},
}

func enableFeatureFlag(c *call) error {
	if c.args[0] == "all" {
		c.say("Enabling all feature flags ...")
		return c.get(nil, "feature-flags")
	}
	c.say(`Enabling feature flag "%s" ...`, c.args[0])
	return c.put(object{}, "feature-flags", c.args[0], "enable")
}

func listDeprecatedFeatures(c *call) error {
	const defaults = "name deprecation_phase"
	if c.on("used") {
		return c.listChosen(deprecationItems, defaults, "Listing deprecated features in use ...", "deprecated-features", "used")
	}
	return c.listChosen(deprecationItems, defaults, "Listing deprecated features ...", "deprecated-features")
}
