// NODE_PATH makes this stand for React Native, and finds the addon.
export const TurboModuleRegistry = { getEnforcing: () => require("addon.node") };
