import { Link, useLocation } from "react-router";
import { type SearchHit, type SearchResponse, SearchService } from "@docket/search_service_pb";
import { shortCallNumber } from "../listing/results";
import { documentPlace, entryOf, entryPlace, isEntry, useParameters } from "../store/places";
import { QueryField, QueryForm } from "../ui/form";
import { Page } from "../ui/page";
import { Pages } from "../ui/pages";
import { Empty } from "../ui/status";
import { count, Time } from "../ui/text";

function Hit({ hit: { document, fragments, source, sectionTitle } }: { hit: SearchHit }) {
  const at = document?.address;
  const rendition = source === "text" || source === "ocr-text" ? source : "";
  return (
    <li className="hit">
      <h2>
        <Link to={at && isEntry(at) ? entryPlace(entryOf(at), { rendition }) : documentPlace(at)}>
          {document?.lookup?.title || at?.docId}
        </Link>
      </h2>
      <p>{fragments.map(({ text, match }, i) => (match ? <mark key={i}>{text}</mark> : text))}</p>
      <p className="quiet">
        {[shortCallNumber(at), source && `in ${source}`, sectionTitle].filter(Boolean).join(" · ")} · <Time at={document?.committedAt} />
      </p>
    </li>
  );
}

function Hits({ page: { hits, documentsWithoutText, documentsPartlyIndexed } }: { page: SearchResponse }) {
  return (
    <>
      {hits.length === 0 ? (
        <Empty>No document that you may read matches.</Empty>
      ) : (
        <ul className="panel" aria-label="Matches">
          {hits.map((hit, i) => (
            <Hit key={i} hit={hit} />
          ))}
        </ul>
      )}
      {documentsWithoutText > 0n && (
        <p className="quiet">Searched by title alone, for want of text: {count(documentsWithoutText, "document")}.</p>
      )}
      {documentsPartlyIndexed > 0n && <p className="quiet">Searched in part: {count(documentsPartlyIndexed, "document")}.</p>}
    </>
  );
}

export function SearchScreen() {
  const [{ account, get }, { key }] = [useParameters(), useLocation()];
  const filter = { documentType: get("document_type") || undefined, datasourceId: get("datasource_id") || undefined };
  return (
    <Page title="Search" about={'Every word must occur. Use "quotes" for a phrase, -word to leave one out, and OR between alternatives.'}>
      <QueryForm label="Search" className="panel fields">
        <QueryField label="Words" name="q" type="search" required />
        <QueryField label="Type" name="document_type" />
        <QueryField label="Datasource" name="datasource_id" />
        <button className="primary">Search</button>
      </QueryForm>
      {get("q") ? (
        <Pages key={key} method={SearchService.method.search} input={{ accountId: account, query: get("q"), filter }}>
          {(page) => <Hits page={page} />}
        </Pages>
      ) : (
        <Empty>Search the titles and texts of this account, and of its archives.</Empty>
      )}
    </Page>
  );
}
