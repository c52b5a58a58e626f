// Signs a batch with the server's first signing key, and verifies it there.
//
//	./generate
//	go run . unix:$XDG_RUNTIME_DIR/siglane.sock
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "siglane.example/sign-and-verify/siglanev1"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: go run . unix:PATH")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(address string) error {
	// A Unix socket needs no TLS. Over TCP, use credentials.NewTLS.
	connection, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer connection.Close()
	client := pb.NewSignatureServiceClient(connection)
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()

	list, err := client.ListKeys(ctx, &pb.ListKeysRequest{})
	if err != nil {
		return err
	}
	var key *pb.KeyInfo
	for _, each := range list.Keys {
		if each.Purpose == pb.KeyPurpose_KEY_PURPOSE_SIGNING {
			key = each
			break
		}
	}
	if key == nil {
		return errors.New("the server has no signing key; start it with --keys")
	}

	messages := []string{"192.0.2.0/24 from AS64496", "2001:db8::/32 from AS64496"}
	sign := &pb.SignBatchRequest{KeyId: key.KeyId}
	for _, message := range messages {
		sign.Items = append(sign.Items, &pb.SignItem{Input: &pb.SignItem_Message{Message: []byte(message)}})
	}
	signed, err := client.SignBatch(ctx, sign)
	if err != nil {
		return err
	}
	// Results come in the items' order, and each may fail by itself.
	var signatures [][]byte
	for i, result := range signed.Results {
		if result.Status != pb.ItemStatus_ITEM_STATUS_OK {
			return fmt.Errorf("%s: %v", messages[i], result.Status)
		}
		signatures = append(signatures, result.Signature)
	}
	fmt.Printf("signed %d messages with %s\n", len(signatures), key.KeyId)

	// A forgery: another message under the first signature.
	messages = append(messages, "192.0.2.0/24 from AS64511")
	signatures = append(signatures, signatures[0])

	verify := &pb.VerifyBatchRequest{PublicKeys: [][]byte{key.PublicKey}}
	for i, message := range messages {
		verify.Items = append(verify.Items, &pb.VerifyItem{
			KeyIndex:  0,
			Input:     &pb.VerifyItem_Message{Message: []byte(message)},
			Signature: signatures[i],
		})
	}
	verified, err := client.VerifyBatch(ctx, verify)
	if err != nil {
		return err
	}
	for i, verdict := range verified.Verdicts {
		fmt.Printf("%s: %v\n", messages[i], verdict)
	}
	return nil
}
