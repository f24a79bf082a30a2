import { useQuery } from "@tanstack/react-query";
import { Navigate, Outlet, Route, Routes } from "react-router";
import { AccountScreen } from "../accounts/account";
import { AccountsScreen } from "../accounts/accounts";
import { LookUpScreen } from "../accounts/look-up";
import { ArchiveScreen } from "../archive/archive";
import { ArchivesScreen } from "../archive/archives";
import { EntryScreen } from "../archive/entry";
import { DocumentScreen } from "../document/document";
import { HoldsScreen } from "../jobs/holds";
import { JobsScreen } from "../jobs/jobs";
import { ListingScreen } from "../listing/listing";
import { SearchScreen } from "../search/search";
import { sessionKey } from "../store/gateway";
import { useParameters } from "../store/places";
import { CallerContext, fetchCaller } from "../store/session";
import { Page } from "../ui/page";
import { Loading } from "../ui/status";
import { UploadScreen } from "../upload/upload";
import { Layout } from "./layout";
import { SignIn } from "./sign-in";

function InAccount() {
  const { account } = useParameters();
  return account ? <Outlet key={account} /> : <Navigate to="/" replace />;
}

export function App() {
  const session = useQuery({ queryKey: sessionKey, queryFn: fetchCaller });
  if (session.isPending) return <Loading />;
  if (session.isError) return <SignIn error={session.error} />;
  return (
    <CallerContext value={session.data}>
      <Routes>
        <Route element={<Layout />}>
          <Route index element={<AccountsScreen />} />
          <Route path="look-up" element={<LookUpScreen />} />
          <Route element={<InAccount />}>
            <Route path="account" element={<AccountScreen />} />
            <Route path="documents" element={<ListingScreen />} />
            <Route path="document" element={<DocumentScreen />} />
            <Route path="search" element={<SearchScreen />} />
            <Route path="archives" element={<ArchivesScreen />} />
            <Route path="archive" element={<ArchiveScreen />} />
            <Route path="entry" element={<EntryScreen />} />
            <Route path="upload" element={<UploadScreen />} />
            <Route path="jobs" element={<JobsScreen />} />
            <Route path="holds" element={<HoldsScreen />} />
          </Route>
          <Route path="*" element={<Page title="No such page" about="The console has nothing at this address." />} />
        </Route>
      </Routes>
    </CallerContext>
  );
}
