/** Every HTTP call that leaves the cluster starts here, so that all of them honour the same proxy variables. */
export { outboundGet } from "./get.js";
export { performHttpCall } from "./http-calls.js";
export { ProxyError, proxyFor, throughProxy } from "./proxy-choice.js";
export { outboundAgents, outboundRequest } from "./request.js";
