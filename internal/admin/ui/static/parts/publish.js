// The form that publishes one message.

import { path, send } from "../lib/api.js";
import { checkbox, textArea, textField } from "./fields.js";
import { openForm } from "./form.js";
import { PairsField } from "./pairs-field.js";
import { toast } from "./toast.js";

const propertyExamples = {
  content_type: "application/json", message_id: "order-17", correlation_id: "request-4", reply_to: "replies",
  expiration: "60000", type: "order.created", app_id: "shop", priority: 5,
};

/** @param {string} vhost @param {string} exchange @param {string} [queue] Fixes the routing key. */
export function openPublish(vhost, exchange, queue) {
  const headers = new PairsField("Headers", {});
  const properties = new PairsField("Properties", propertyExamples);
  openForm({
    title: `Publish to ${queue ?? exchange}`,
    verb: "Publish",
    fields: (values) => [
      queue === undefined && textField("Routing key", "key"),
      textArea("Body", "body"),
      checkbox("Persistent", "persistent", { checked: true, hint: "It outlasts a restart in a durable queue." }),
      headers.view(values),
      properties.view(values),
    ],
    async act(values) {
      const { routed } = await send("POST", path("exchanges", vhost, exchange, "publish"), {
        routing_key: queue ?? values.text("key"),
        payload: values.text("body"),
        payload_encoding: "string",
        properties: { delivery_mode: values.flag("persistent") ? 2 : 1, ...properties.read(values), headers: headers.read(values) },
      });
      return routed ? "The message was published." : toast("The message reached no queue, since no binding matches it.", "warn");
    },
  });
}
