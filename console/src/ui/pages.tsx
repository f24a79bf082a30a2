import { create, type DescMessage, type DescMethodUnary, type MessageInitShape, type MessageShape, toJsonString } from "@bufbuild/protobuf";
import { useQuery } from "@connectrpc/connect-query";
import { ChevronLeft, ChevronRight } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import { Loaded } from "./status";

interface Props<I extends DescMessage, O extends DescMessage> {
  method: DescMethodUnary<I, O>;
  input: MessageInitShape<I>;
  /** How many milliseconds to wait before reading a page again. */
  refresh?: (page: MessageShape<O>) => number | false;
  children: (page: MessageShape<O>) => ReactNode;
}

/** Shows a listing page by page. A token is bound to its query, so another query starts from page 1. */
export function Pages<I extends DescMessage, O extends DescMessage>(props: Props<I, O>) {
  return <Pager key={toJsonString(props.method.input, create(props.method.input, props.input))} {...props} />;
}

function Pager<I extends DescMessage, O extends DescMessage>({ method, input, refresh, children }: Props<I, O>) {
  const [tokens, setTokens] = useState<string[]>([]);
  const top = useRef<HTMLDivElement>(null);
  const query = useQuery(
    method,
    { ...input, pageToken: tokens.at(-1) ?? "" },
    { refetchInterval: ({ state }) => (state.data && !state.error && refresh?.(state.data)) ?? false },
  );
  const next = query.data && "nextPageToken" in query.data ? String(query.data.nextPageToken) : "";
  const turn = (to: string[]) => {
    setTokens(to);
    top.current?.focus();
  };
  return (
    <div className="stack" ref={top} tabIndex={-1}>
      <Loaded query={query}>{children}</Loaded>
      {(next !== "" || tokens.length > 0) && (
        <nav className="pager" aria-label="Pages">
          <button disabled={tokens.length === 0} onClick={() => turn(tokens.slice(0, -1))}>
            <ChevronLeft /> Previous
          </button>
          <span>Page {tokens.length + 1}</span>
          <button disabled={!next} onClick={() => turn([...tokens, next])}>
            Next <ChevronRight />
          </button>
        </nav>
      )}
    </div>
  );
}
