import { Code, ConnectError, createClient, type Interceptor } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { QueryCache, QueryClient } from "@tanstack/react-query";
import { ArchiveService } from "@archive/archive_service_pb";
import { DocumentService } from "@repo/document_service_pb";
import { getSessionHeaders } from "./link-session";

const addSessionHeaders: Interceptor = (next) => (request) => {
  for (const [name, value] of Object.entries(getSessionHeaders())) request.header.set(name, value);
  return next(request);
};

export const transport = createConnectTransport({ baseUrl: "/connect", useBinaryFormat: true, interceptors: [addSessionHeaders] });
export const documents = createClient(DocumentService, transport);
export const archives = createClient(ArchiveService, transport);

export const sessionKey = ["session"];

// Nothing is sent again by itself: what a person confirms must be what is on the screen.
export const queries: QueryClient = new QueryClient({
  defaultOptions: {
    queries: { retry: false, refetchOnWindowFocus: false, refetchOnReconnect: false, networkMode: "always", structuralSharing: false },
    mutations: { networkMode: "always" },
  },
  queryCache: new QueryCache({
    onError(error, query) {
      if (ConnectError.from(error).code === Code.Unauthenticated && query.queryKey !== sessionKey) {
        void queries.invalidateQueries({ queryKey: sessionKey });
      }
    },
  }),
});

/** The options of a query for stored bytes, which never change and are too large to keep once off the screen. */
export const storedBytes = { staleTime: Infinity, gcTime: 0 };
