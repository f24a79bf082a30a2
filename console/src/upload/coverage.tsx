import { useCaller, writerScopes } from "../store/session";
import { Notice } from "../ui/status";
import { intakeText } from "../ui/text";

interface Props {
  account: string;
  datasourceId: string;
  connectorId: string;
  creates: boolean;
}

/** Says whether the session's binding covers an owner. The host decides all the same. */
export function Coverage({ account, creates, ...owner }: Props) {
  const caller = useCaller();
  if (caller.operator)
    return (
      <Notice tone="info">
        The operator writes for any datasource. A document that it creates has no access rules, so only it can read that one.
      </Notice>
    );
  const scopes = writerScopes(caller, account);
  const matching = scopes.filter((s) => s.datasourceId === owner.datasourceId && (!s.connectorId || s.connectorId === owner.connectorId));
  if (matching.some((scope) => scope.allowCreate || !creates)) return <Notice tone="good">Your binding covers {intakeText(owner)}.</Notice>;
  if (matching.length > 0) return <Notice tone="warn">Your binding covers {intakeText(owner)} only for documents that exist.</Notice>;
  if (!creates && !owner.connectorId && scopes.some((scope) => scope.datasourceId === owner.datasourceId))
    return <Notice tone="warn">Your binding covers this document only if it is of a connector that the binding lists.</Notice>;
  return (
    <Notice tone="warn">
      Your binding does not cover {intakeText(owner)}.{" "}
      {scopes.length > 0 ? `It lists ${scopes.map(intakeText).join(", ")}.` : "It is read only in this account."}
    </Notice>
  );
}
