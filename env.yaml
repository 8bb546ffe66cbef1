# The profile in use; `mootlab profile NAME` switches it. Keys set here, such as base_url, apply to every profile.
meta: {import_from: env.quick.yaml}
