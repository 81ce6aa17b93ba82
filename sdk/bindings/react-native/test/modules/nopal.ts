export * from "../../src";
