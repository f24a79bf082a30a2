package write

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docket/docket/internal/document"
	"github.com/docket/docket/internal/platform/errs"
	repov2 "github.com/docket/docket/proto/ai/protomolt/proto/repo/v2"
)

// getSaveAddress returns the call number that a save names, having checked that its document agrees.
func getSaveAddress(req *repov2.SaveDocumentRequest) (*repov2.NodeAddress, error) {
	doc, address := req.GetDocument(), req.GetAddress()
	if address == nil {
		if doc.GetOwnership() == nil {
			return nil, errs.NewMalformed("document.ownership.account_id: a save with use_datasource_id takes its account from here")
		}
		address = document.Intake(doc.GetOwnership().GetAccountId(), req.GetUseDatasourceId(), doc.GetDocId())
	}
	return address, checkBelongs(doc, address)
}

func checkBelongs(doc *repov2.Document, address *repov2.NodeAddress) error {
	ownership := doc.GetOwnership()
	switch datasource := ownership.GetDatasourceId(); {
	case doc.GetDocId() != address.GetDocId():
		return errs.NewMalformed("document.doc_id: it is %q, but the call number has %q", doc.GetDocId(), address.GetDocId())
	case ownership != nil && ownership.GetAccountId() != address.GetAccountId():
		return errs.NewMalformed("document.ownership.account_id: it is %q, but the call number has %q", ownership.GetAccountId(), address.GetAccountId())
	case datasource != "" && document.AtIntake(address) && datasource != address.GetGraphAddressId():
		return errs.NewMalformed("document.ownership.datasource_id: it is %q, but the save is for the datasource %q", datasource, address.GetGraphAddressId())
	}
	return nil
}

// checkGraph keeps DocumentService out of the graphs that are not its to write.
func checkGraph(address *repov2.NodeAddress) error {
	if err := document.CheckGraph(address.GetAccountId(), address.GetGraphId()); err != nil {
		return errs.NewMalformed("address.graph_id: %v", err)
	}
	return nil
}

// resolveOwner returns whom a write is for, having checked that this owner may write at the call number.
func resolveOwner(address *repov2.NodeAddress, named *repov2.SaveOwner, ownership *repov2.Ownership) (*repov2.SaveOwner, error) {
	node, atIntake, intake := address.GetGraphAddressId(), document.AtIntake(address) || document.IsEntry(address), named.GetIntake()
	switch {
	case intake != nil && (!atIntake || intake.GetDatasourceId() != node):
		return nil, errs.NewMalformed("owner.intake.datasource_id: the datasource %q writes only at its own intake", intake.GetDatasourceId())
	case intake != nil && ownership.GetConnectorId() != "" && ownership.GetConnectorId() != intake.GetConnectorId():
		return nil, errs.NewMalformed("owner.intake.connector_id: it is %q, but document.ownership has %q", intake.GetConnectorId(), ownership.GetConnectorId())
	case named != nil:
		return named, nil
	case atIntake:
		return &repov2.SaveOwner{Owner: &repov2.SaveOwner_Intake{
			Intake: &repov2.IntakeOwner{DatasourceId: node, ConnectorId: ownership.GetConnectorId()},
		}}, nil
	default:
		return &repov2.SaveOwner{Owner: &repov2.SaveOwner_Step{Step: &repov2.StepOwner{ModuleId: node}}}, nil
	}
}

// checkSelectors returns the action for each part that a save names, which is unspecified for a sourced one.
func checkSelectors(req *repov2.SaveDocumentRequest, address *repov2.NodeAddress) (map[document.Key]repov2.WriteAction, error) {
	actions := map[document.Key]repov2.WriteAction{}
	name := func(list string, i int, selector *repov2.PartSelector, action repov2.WriteAction) error {
		key := document.KeyOf(selector)
		if !key.Exact() {
			return errs.NewMalformed("%s[%d].selector: %s %s", list, i, key, document.InexactKey)
		}
		if _, twice := actions[key]; twice {
			return errs.NewMalformed("%s[%d].selector: %s is named twice in writes and sources", list, i, key)
		}
		actions[key] = action
		return nil
	}
	for i, write := range req.GetWrites() {
		if err := name("writes", i, write.GetSelector(), write.GetAction()); err != nil {
			return nil, err
		}
	}
	for i, source := range req.GetSources() {
		if err := name("sources", i, source.GetSelector(), repov2.WriteAction_WRITE_ACTION_UNSPECIFIED); err != nil {
			return nil, err
		}
		if from := source.GetAddress(); from.GetAccountId() != address.GetAccountId() || from.GetDocId() != address.GetDocId() {
			return nil, errs.NewMalformed("sources[%d].address: a source must have the account_id and doc_id of the save", i)
		}
	}
	if len(actions) == 0 && req.GetExpected().GetNone() {
		return nil, errs.NewMalformed("writes: a new document needs at least one part")
	}
	return actions, nil
}

// checkDates refuses a date that has no JSON form, which would break every listing that has its row.
func checkDates(fields *repov2.SearchMetadata) error {
	for i, date := range []*timestamppb.Timestamp{fields.GetCreationDate(), fields.GetLastModifiedDate(), fields.GetExpiryDate()} {
		if date != nil && !date.IsValid() {
			return errs.NewMalformed("document.search_metadata.%s_date: it is not a time in the years 1 to 9999", []string{"creation", "last_modified", "expiry"}[i])
		}
	}
	return nil
}

// hasOnlyAddressFields reports whether a CORE holds nothing but what says where its save goes.
func hasOnlyAddressFields(core *repov2.Document) bool {
	ownership := core.GetOwnership()
	return proto.Size(core.GetSearchMetadata()) == 0 && core.GetStructuredData() == nil && len(ownership.GetAccessRules()) == 0 &&
		len(core.ProtoReflect().GetUnknown())+len(ownership.ProtoReflect().GetUnknown()) == 0
}
