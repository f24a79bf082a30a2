import { SlidersHorizontal, Upload, X } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import { place, useParameters } from "../store/places";
import { QueryChoice, QueryField, QueryForm } from "../ui/form";
import { Page } from "../ui/page";
import { MoreFilters, TextFields, usualFilters } from "./filters";
import { plainParameters } from "./query";
import { Results } from "./results";

const inSight = [...plainParameters, ...usualFilters];

export function ListingScreen() {
  const { account, params } = useParameters();
  const [open, setOpen] = useState(false);
  const hidden = [...params].filter(([name]) => !inSight.includes(name));
  return (
    <Page
      title="Documents"
      about="Every condition must hold, and text is matched exactly."
      actions={
        <Link className="button" to={place("/upload", { account })}>
          <Upload /> Upload
        </Link>
      }
    >
      <QueryForm label="Filters" className="panel stack">
        <div className="fields">
          <TextFields usual />
          <QueryChoice
            label="Sort by"
            name="sort"
            options={[
              ["", "Call number"],
              ["committed", "Commit time"],
              ["title", "Title"],
            ]}
          />
          <QueryField label="Descending" name="descending" type="checkbox" />
          <QueryField label="Include tombstoned" name="include_tombstoned" type="checkbox" />
        </div>
        <div id="more-filters" className="stack" hidden={!open}>
          <MoreFilters />
        </div>
        <div className="row">
          <button className="primary">List</button>
          <button type="button" aria-expanded={open} aria-controls="more-filters" onClick={() => setOpen(!open)}>
            <SlidersHorizontal /> More filters
          </button>
          {params.size > 1 && (
            <Link className="button" to={place("/documents", { account })}>
              <X /> Clear
            </Link>
          )}
          {!open &&
            hidden.map(([name, value], i) => (
              <span key={i} className="badge info">
                {name}: {value}
              </span>
            ))}
        </div>
      </QueryForm>
      <Results />
    </Page>
  );
}
