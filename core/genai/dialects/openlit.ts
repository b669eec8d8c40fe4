import type { Dialect } from "../dialect.ts";
import { label, listOf } from "../payload/data.ts";

const ARGUMENTS = "gen_ai.tool.args";

export const openLit: Dialect = {
  captureHint: "OpenLIT: pass capture_message_content=True",
  keys: ["openlit.*", "gen_ai.sdk.version", ARGUMENTS],
  read(inspection) {
    if (inspection.role !== "model") return;
    const { attributes, decoder } = inspection;
    // OPENLIT_MAX_CONTENT_LENGTH leaves no other sign.
    inspection.restore = (text) => {
      if (text.endsWith("...")) inspection.damage = "possibly_truncated";
      return text;
    };
    // On a model span the tool keys are a request, and parallel calls are joined with commas.
    const written = attributes.get(ARGUMENTS);
    if (!written) return;
    const { value, isGlued, gap } = decoder.decode(written);
    const split = (key: string): unknown[] => attributes.string(key)?.split(", ") ?? listOf(attributes.get(key));
    const [names, ids] = [split("gen_ai.tool.name"), split("gen_ai.tool.call.id")];
    for (const [index, item] of listOf(isGlued ? value : written).entries()) {
      const call = { tool: label(names[index]), callId: label(ids[index]), arguments: item };
      inspection.call(call, `attributes/${ARGUMENTS}`, isGlued, gap);
    }
  },
};
